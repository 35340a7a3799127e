//! Finds the opcode that differs from another in one fact. Only the table knows how names spell that.

use super::{Encoding, Opcode, Role, Table, Traits};

#[doc(hidden)]
impl Opcode {
    fn renamed(self, old: &str, new: &str) -> Option<Self> {
        self.name.contains(old).then(|| Self::find(&self.name.replacen(old, new, 1), self.dialect))?
    }

    /// The same form with another stem: `V_SUBREV_F32_e64` for `V_SUB_F32_e64`, `S_CMP_GT_I32` for `S_CMP_LT_I32`.
    pub fn with_stem(self, stem: &str) -> Option<Self> {
        self.renamed(&format!("_{}_", self.facts.stem), &format!("_{stem}_"))
    }

    /// The operation with this stem and the same type and kind of 16-bit register, where that has only one form.
    pub fn only_form_of(self, stem: &str) -> Option<Self> {
        let operation = self.operation.replacen(self.facts.stem, stem, 1);
        Self::find(&(operation + self.register_variant()), self.dialect)
    }

    /// The suffix by which a 16-bit opcode of gfx11 tells which registers it takes, if it has one.
    pub fn register_variant(self) -> &'static str {
        ["_t16", "_fake16"].into_iter().find(|variant| self.name.contains(variant)).unwrap_or_default()
    }

    /// The form of a matrix operation whose result is not tied to its accumulator, if it is not that itself.
    pub fn untied(self) -> Option<Self> {
        self.renamed("_mac_", "_").or_else(|| self.renamed("_twoaddr", "_threeaddr"))
    }

    /// The operation that does the same to memory and returns nothing, or else its own.
    pub fn operation_without_result(self) -> &'static str {
        let plain = Table::of(self.dialect).operation(&self.operation.replace("_RTN", ""));
        plain.first().map_or(self.operation, |row| row.operation)
    }

    /// The dwords that a plain load or store moves for each address, or that an image's data has.
    pub fn dwords(self) -> Option<u32> {
        if self.encoding == Encoding::Image {
            return self.spec(Role::Dst).or(self.spec(Role::Data0)).map(|data| u32::from(data.bits) / 32);
        }
        let is_plain = !self.is(Traits::TO_LDS | Traits::STATUS | Traits::BY_LANE);
        self.facts.transfer.filter(|transfer| is_plain && transfer.width == 32).map(|transfer| transfer.count.into())
    }

    /// The same form of a load or store with that many [`Self::dwords`], and with no early-clobber result.
    pub fn with_dwords(self, dwords: u32) -> Option<Self> {
        let word = |dwords: u32| {
            Some(match self.encoding {
                Encoding::Image => format!("_V{dwords}_"),
                Encoding::DataShare => format!("_B{}", 32 * dwords),
                _ if self.is(Traits::FORMATTED) => format!("_{}_", "XYZW".get(..dwords as usize)?),
                _ if dwords == 1 => "_DWORD".into(),
                _ => format!("_DWORDX{dwords}"),
            })
        };
        let name = self.name.strip_suffix("_ec").unwrap_or(self.name);
        Self::find(&name.replacen(&word(self.dwords()?)?, &word(dwords)?, 1), self.dialect)
    }

    /// The form of a scalar load whose result is early-clobber.
    pub fn early_clobber(self) -> Option<Self> {
        Self::find(&format!("{}_ec", self.name), self.dialect)
    }

    /// The form of an LDS load or store that has two addresses.
    pub fn paired(self, stride_64: bool) -> Option<Self> {
        self.renamed("_B", if stride_64 { "2ST64_B" } else { "2_B" })
    }
}
