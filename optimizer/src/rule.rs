//! The named rewrites that make up a pass.

/// One kind of rewrite that a pass makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Rule {
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    /// Its place among the rules of its pass.
    pub(crate) index: usize,
}

impl Rule {
    /// Its name, which is unique within its pass.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// What it does, in a sentence.
    pub fn summary(self) -> &'static str {
        self.summary.trim()
    }
}

/// Declares a constant for each rule of a pass, and `RULES`, which lists them. A rule's doc comment is its summary.
macro_rules! rules {
    ($($(#[doc = $summary:literal])+ $constant:ident = $name:literal;)+) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum RuleIndex { $($constant),+ }
        $(
            $(#[doc = $summary])+
            pub(crate) const $constant: $crate::Rule =
                $crate::Rule { name: $name, summary: concat!($($summary),+), index: RuleIndex::$constant as usize };
        )+
        const RULES: &[$crate::Rule] = &[$($constant),+];
    };
}
