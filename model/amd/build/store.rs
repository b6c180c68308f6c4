//! The array of bytes in which the records lie.

use std::collections::{BTreeMap, HashMap};
use std::marker::PhantomData;

use serde::Serialize;

use crate::stored::{At, BUCKET_BITS, Index, Lists, Numbers, Root, bucket};

#[derive(Default)]
pub(crate) struct Store {
    bytes: Vec<u8>,
    /// Tables have much in common, and equal records are stored once.
    offsets: HashMap<Vec<u8>, u32>,
}

impl Store {
    pub(crate) fn add<T: Serialize>(&mut self, record: &T) -> At<T> {
        At(
            self.add_bytes(postcard::to_extend(record, Vec::new()).expect("a record is plain data")),
            PhantomData,
        )
    }

    fn add_bytes(&mut self, bytes: Vec<u8>) -> u32 {
        *self.offsets.entry(bytes).or_insert_with_key(|bytes| {
            self.bytes.extend_from_slice(bytes);
            (self.bytes.len() - bytes.len()) as u32
        })
    }

    pub(crate) fn index(&mut self, entries: BTreeMap<&'static str, Vec<u32>>) -> Index<'static> {
        let mut buckets = vec![Vec::new(); 1 << BUCKET_BITS];
        for (name, values) in entries {
            for bytes in [name.as_bytes(), numbers(&values).0] {
                let start = self.add_bytes(bytes.to_vec());
                buckets[bucket(name.as_bytes())].extend([start, start + bytes.len() as u32]);
            }
        }
        lists(&buckets)
    }

    pub(crate) fn finish(mut self, root: &Root) -> Vec<u8> {
        let At(offset, _) = self.add(root);
        self.bytes.extend(offset.to_le_bytes());
        self.bytes
    }
}

pub(crate) fn numbers(all: &[u32]) -> Numbers<'static> {
    let bytes: Vec<[u8; 4]> = all.iter().map(|number| number.to_le_bytes()).collect();
    Numbers(bytes.into_flattened().leak())
}

pub(crate) fn lists(all: &[Vec<u32>]) -> Lists<'static> {
    let (mut starts, mut items) = (vec![0], Vec::new());
    for list in all {
        items.extend_from_slice(list);
        starts.push(items.len() as u32);
    }
    Lists { starts: numbers(&starts), items: numbers(&items) }
}
