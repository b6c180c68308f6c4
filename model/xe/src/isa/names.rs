//! The small sets of choices in an instruction: the code and the name of each, and who has it.

use crate::target::Target;

/// One of a set of choices, each with a number and a name in IGA's syntax.
pub trait Named: Copy + 'static {
    const ALL: &[Self];
    /// For each target, a bit for the number of each choice that it has.
    const NUMBERS: [u128; Target::ALL.len()];

    /// The bits of its field are the low ones of this. The others tell apart choices that share those.
    fn number(self) -> u32;
    fn from_number(number: u32) -> Option<Self>;
    fn name(self) -> &'static str;
    fn from_name(name: &[u8]) -> Option<Self>;

    fn is_on(self, target: Target) -> bool {
        Self::NUMBERS[target as usize] >> self.number() & 1 == 1
    }
}

/// Declares an enum with a line for each choice: `Variant = number, "name"`, and the feature that it needs, if any.
macro_rules! named {
    ($(#[$about:meta])* $set:ident {
        $($(#[$doc:meta])* $choice:ident = $number:literal, $name:literal $(, $feature:ident)?;)*
    }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum $set { $($(#[$doc])* $choice = $number),* }

        impl $crate::isa::Named for $set {
            const ALL: &[$set] = &[$($set::$choice),*];
            const NUMBERS: [u128; $crate::target::Target::ALL.len()] = {
                use $crate::target::Target;
                let (mut sets, mut at) = ([0; Target::ALL.len()], 0);
                while at < sets.len() {
                    $(
                        let is_there = true $(&& Target::ALL[at].has($crate::target::Feature::$feature))?;
                        sets[Target::ALL[at] as usize] |= (is_there as u128) << $number;
                    )*
                    at += 1;
                }
                sets
            };

            #[inline]
            fn number(self) -> u32 {
                self as u32
            }

            #[inline(always)]
            fn from_number(number: u32) -> Option<$set> {
                match number { $($number => Some($set::$choice),)* _ => None }
            }

            #[inline]
            fn name(self) -> &'static str {
                match self { $($set::$choice => $name),* }
            }

            #[inline(always)]
            fn from_name(name: &[u8]) -> Option<$set> {
                #![allow(non_upper_case_globals)]
                $(const $choice: &[u8] = $name.as_bytes();)*
                match name { $($choice => Some($set::$choice),)* _ => None }
            }
        }

        impl std::fmt::Display for $set {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad($crate::isa::Named::name(*self))
            }
        }
    };
}
pub(super) use named;

named! {
    /// The test that a condition modifier makes.
    Condition {
        Eq = 1, "eq";
        Ne = 2, "ne";
        Gt = 3, "gt";
        Ge = 4, "ge";
        Lt = 5, "lt";
        Le = 6, "le";
        Overflow = 8, "ov";
        Unordered = 9, "un";
    }
}

named! {
    /// Which bits of the flag decide for a channel.
    PredicateControl {
        /// The channel's own.
        Sequential = 1, "";
        AnyV = 2, "anyv", GroupPredicates;
        AllV = 3, "allv", GroupPredicates;
        Any2H = 4, "any2h", GroupPredicates;
        All2H = 5, "all2h", GroupPredicates;
        Any4H = 6, "any4h", GroupPredicates;
        All4H = 7, "all4h", GroupPredicates;
        Any8H = 8, "any8h", GroupPredicates;
        All8H = 9, "all8h", GroupPredicates;
        Any16H = 10, "any16h", GroupPredicates;
        All16H = 11, "all16h", GroupPredicates;
        Any32H = 12, "any32h", GroupPredicates;
        All32H = 13, "all32h", GroupPredicates;
        /// Those of all the instruction's channels.
        Any = 0x12, "any", WholePredicates;
        All = 0x13, "all", WholePredicates;
    }
}

impl PredicateControl {
    /// For `any2h` to `all32h`: how many neighbouring bits decide together, and whether all must be set.
    pub(crate) fn group(self) -> Option<(u32, bool)> {
        let place =
            (self as u8).checked_sub(Self::Any2H as u8).filter(|_| self as u8 <= Self::All32H as u8)?;
        Some((2 << (place / 2), place % 2 == 1))
    }
}

named! {
    MathFn {
        Inv = 1, "inv";
        Log = 2, "log";
        Exp = 3, "exp";
        Sqrt = 4, "sqt";
        Rsqrt = 5, "rsqt";
        Sin = 6, "sin";
        Cos = 7, "cos";
        /// The quotient, and the remainder in the next register.
        IntDiv = 11, "idiv", IntegerDivision;
        IntQuotient = 12, "iqot", IntegerDivision;
        IntRemainder = 13, "irem", IntegerDivision;
        /// The first steps of correctly rounded division and square root, which `madm` goes on with.
        InvMacro = 14, "invm";
        RsqrtMacro = 15, "rsqtm";
    }
}

impl MathFn {
    pub fn is_macro(self) -> bool {
        matches!(self, MathFn::InvMacro | MathFn::RsqrtMacro)
    }

    pub fn sources(self) -> usize {
        1 + usize::from((MathFn::IntDiv as u8..=MathFn::InvMacro as u8).contains(&(self as u8)))
    }
}

named! {
    SyncFn {
        Nop = 0, "nop";
        /// `.src` for each token of a mask, or for all if the source is `null`.
        AllRead = 2, "allrd";
        /// The same for `.dst`.
        AllWritten = 3, "allwr";
        Fence = 13, "fence", NamedBarriers;
        Barrier = 14, "bar";
        Host = 15, "host";
    }
}

named! {
    /// The shared function that a message goes to.
    Sfid {
        Null = 0, "null";
        Ugml = 1, "ugml", LoadStoreCache;
        Sampler = 2, "smpl";
        Gateway = 3, "gtwy";
        Dc2 = 4, "dc2";
        RenderCache = 5, "rc";
        Urb = 6, "urb";
        ThreadSpawner = 7, "ts", ThreadSpawner;
        Btd = 0x17, "btd", RayTracing;
        Vme = 8, "vme", MotionEstimation;
        Rta = 0x18, "rta", RayTracing;
        DcReadOnly = 9, "dcro";
        Dc0 = 10, "dc0";
        PixelInterpolator = 11, "pixi";
        Dc1 = 12, "dc1";
        Cre = 13, "cre", MotionEstimation;
        Tgm = 0x1d, "tgm", LoadStoreCache;
        Slm = 14, "slm", LoadStoreCache;
        Ugm = 15, "ugm", LoadStoreCache;
    }
}
