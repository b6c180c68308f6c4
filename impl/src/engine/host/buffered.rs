//! The buffer of `__printf_alloc`: how many bytes are used, its size, and then the records.
//!
//! OpenCL's record is the id of a format and then the arguments. HIP's, under `-mprintf-kind=buffered`, is a control
//! word, the format or its hash, and arguments as in a hostcall. The sources are LLVM's AMDGPUPrintfRuntimeBinding
//! and AMDGPUEmitPrintf.

use wavecheck_launch::Cause;

use super::format;
use crate::engine::Memory;

/// As OpenCL's runtime has by default. Once it is full, `printf` fails.
const BYTES: u32 = 4 << 20;
const HEADER_BYTES: usize = 8;
/// In HIP's control word, whose bits above this one give the record's size.
const HAS_HASH: usize = 2;
const ESCAPES: [(&str, &str); 7] = [
    ("\\a", "\x07"),
    ("\\b", "\x08"),
    ("\\f", "\x0c"),
    ("\\n", "\n"),
    ("\\r", "\r"),
    ("\\v", "\x0b"),
    ("\\72", ":"),
];

pub(super) fn allocate(memory: &mut Memory) -> u64 {
    let Some(base) = memory.add_zeros("the printf buffer", BYTES.into()) else { return 0 };
    memory.write(base + 4, &BYTES.to_le_bytes()).map_or(0, |()| base)
}

/// `formats` are the metadata's. A launch that stopped may have left its last record unwritten.
pub(super) fn print(formats: &[String], buffer: &[u8], out: &mut String) -> Result<(), Cause> {
    let word = |bytes: &[u8]| bytes.first_chunk().map(|&word| u32::from_le_bytes(word) as usize);
    let Some(used) = word(buffer) else { return Ok(()) };
    let unknown = || Cause::Unsupported("a record of `printf` that fits no format in the metadata".into());
    let mut records = buffer.get(HEADER_BYTES..HEADER_BYTES + used).ok_or_else(unknown)?;
    let is_hip = formats.iter().all(|it| it.starts_with("0:0:"));
    while let Some(first) = word(records) {
        let size = if is_hip {
            of_hip(formats, first, records, out)
        } else {
            of_opencl(formats, first, &records[4..], out)
        };
        records = &records[size.ok_or_else(unknown)?..];
    }
    Ok(())
}

/// A format is `ID:COUNT:SIZE:...:TEXT`. Returns the record's size.
fn of_opencl(formats: &[String], id: usize, mut data: &[u8], out: &mut String) -> Option<usize> {
    let prefix = format!("{id}:");
    let (count, rest) = formats.iter().find_map(|it| it.strip_prefix(&prefix))?.split_once(':')?;
    let count: usize = count.parse().ok()?;
    let mut fields = Vec::from_iter(rest.splitn(count.checked_add(1)?, ':'));
    let text = ESCAPES.iter().fold(fields.pop()?.to_owned(), |text, (from, to)| text.replace(from, to));
    let arguments =
        fields.iter().map(|size| data.split_off(..size.parse().ok()?)).collect::<Option<Vec<_>>>()?;
    let mut left = arguments.iter().copied();
    format::print(&text, &mut |_| left.next(), out);
    Some(4 + arguments.iter().map(|it| it.len()).sum::<usize>())
}

/// A format is `0:0:HASH,TEXT`. Returns the record's size.
fn of_hip(formats: &[String], control: usize, records: &[u8], out: &mut String) -> Option<usize> {
    let mut data = records.get(4..control >> 2)?;
    let text = if control & HAS_HASH == 0 {
        format::take_string(&mut data)
    } else {
        let prefix = format!("0:0:{:x},", u64::from_le_bytes(*data.split_off(..8)?.first_chunk()?));
        formats.iter().find_map(|it| it.strip_prefix(&prefix))?.into()
    };
    format::print_words(&text, data, out);
    Some(control >> 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(format: &str, words: &[u32]) -> Result<String, Cause> {
        let header = [4 * words.len() as u32, BYTES];
        let (buffer, mut out) =
            (Vec::from_iter(header.iter().chain(words).flat_map(|it| it.to_le_bytes())), String::new());
        print(&[format.to_owned()], &buffer, &mut out).map(|()| out)
    }

    #[test]
    fn records_find_their_formats() {
        assert_eq!(printed("1:2:4:4:%d\\72 %s\\n", &[1, 5, 0x61, 1, 6, 0x62]).unwrap(), "5: a\n6: b\n");
        assert_eq!(printed("0:0:ab,%d;", &[20 << 2 | 2, 0xab, 0, 7, 0]).unwrap(), "7;");
        assert!(printed("1:1:4:%d", &[2, 5]).is_err());
        assert!(printed("1:1:4:%d", &[1]).is_err());
        assert!(printed("0:0:ab,%d", &[0]).is_err());
    }
}
