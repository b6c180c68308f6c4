//! What MIR says of how each function is to be started, where no kernel descriptor does.

use rustc_hash::FxHashMap;

/// A register in which the hardware or a caller passes something that is no argument.
#[derive(Clone, Debug)]
pub struct Special {
    /// Such as `workGroupIDX`.
    pub name: String,
    pub is_vector: bool,
    pub first: usize,
    pub count: usize,
    /// Where its field starts in the register.
    pub shift: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub specials: Vec<Special>,
    /// The numbers and truths of its header, by their keys, such as `ldsSize` and `ieee`.
    settings: FxHashMap<String, u64>,
}

impl Entry {
    /// Zero if it has none.
    pub fn get(&self, key: &str) -> u64 {
        self.settings.get(key).copied().unwrap_or(0)
    }

    pub(super) fn read(document: &str) -> Entry {
        let mut entry = Entry::default();
        for (key, value) in
            document.lines().take_while(|it| !it.starts_with("body:")).filter_map(|it| it.split_once(':'))
        {
            let (key, value) = (key.trim(), value.trim());
            let number = value.parse().ok().or(value.parse::<bool>().ok().map(u64::from));
            entry.settings.extend(number.map(|it| (key.to_owned(), it)));
            entry.specials.extend(special(key, value));
        }
        entry
    }
}

/// From such as `{ reg: '$vgpr31', mask: 1047552 }`.
fn special(name: &str, value: &str) -> Option<Special> {
    let (tuple, rest) = value.strip_prefix("{ reg: '$")?.split_once('\'')?;
    let mask =
        rest.strip_prefix(", mask: ").and_then(|it| it.trim_end_matches([' ', '}']).parse::<u32>().ok());
    let (file, number) = tuple.split('_').next()?.split_once("gpr")?;
    Some(Special {
        name: name.to_owned(),
        is_vector: file == "v",
        first: number.parse().ok()?,
        count: tuple.split('_').count(),
        shift: mask.map_or(0, u32::trailing_zeros),
    })
}
