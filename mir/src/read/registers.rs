//! Reads the keys that list a function's registers: `registers` and `liveins`.

use super::Result;
use super::body::Reader;
use super::document::Section;
use super::field::Field;
use crate::VReg;
use crate::yaml::Node;

/// The number and the class in the first entry of `list`, and the rest, if it is as llc writes that of a plain register.
fn plain_register(list: &str) -> Option<(u32, &str, &str)> {
    let (number, rest) = list.strip_prefix("  - { id: ")?.split_once(',')?;
    let (class, rest) = rest.strip_prefix(" class: ")?.split_once(',')?;
    let is_word = class.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let rest = rest.strip_prefix(" preferred-register: '', ").filter(|_| is_word)?;
    // llc breaks the line after a long class.
    let rest = rest.strip_prefix("\n      ").unwrap_or(rest).strip_prefix("flags: [  ] }\n")?;
    Some((number.parse::<u32>().ok().filter(|&number| i32::try_from(number).is_ok())?, class, rest))
}

impl Reader<'_, '_> {
    /// This list is a third of a dump, so llc's own spelling of it bypasses the YAML parser.
    pub(super) fn registers(&mut self, text: &str, section: &Section) -> Result<()> {
        let mut field = Field::new(text, section);
        if let Some(mut rest) = field.written.strip_prefix('\n') {
            while let Some((number, class, later)) = plain_register(rest) {
                self.listed_vreg(number, class, section.value.end - rest.len())?;
                rest = later;
            }
            field = Field::at(section.value.end - rest.len(), rest);
        }
        let node = field.parse()?;
        for item in field.items(&node)? {
            let number = field.number::<i32>(field.require(item, "id")?)?.unsigned_abs().min(i32::MAX as u32);
            let class = field.text(field.require(item, "class")?)?;
            let vreg = self.listed_vreg(number, class, field.start).map_err(|mut fault| {
                fault.at = field.position(item.place);
                fault
            })?;
            let info = &mut self.function[vreg];
            if let Some(preferred) = item.get("preferred-register").and_then(Node::text).filter(|reg| !reg.is_empty()) {
                info.details.get_or_insert_default().preferred = Some(preferred.into());
            }
            let is_known = |key: &str| matches!(key, "id" | "class" | "preferred-register" | "flags");
            for (key, value) in item.entries().iter().filter(|(key, value)| !is_known(key) && value.text() != Some(""))
            {
                info.details.get_or_insert_default().other_keys.push((key.to_string(), value.to_string()));
            }
            for flag in item.get("flags").map_or(Ok(&[][..]), |flags| field.items(flags))? {
                info.details.get_or_insert_default().flags.push(field.text(flag)?.into());
            }
        }
        Ok(())
    }

    fn listed_vreg(&mut self, number: u32, class: &str, at: usize) -> Result<VReg> {
        let vreg = self.numbered_vreg(number, at);
        self.function[vreg].is_listed = true;
        self.set_class(vreg, class, at)?;
        Ok(vreg)
    }

    pub(super) fn arguments(&mut self, field: &Field, node: &Node) -> Result<()> {
        for item in field.items(node)? {
            let Some(reg) = field.physical(field.require(item, "reg")?)? else {
                return field.fail(item, "a physical register");
            };
            let name = item.get("virtual-reg").and_then(Node::text).and_then(|name| name.strip_prefix('%'));
            let vreg = name.map(|name| match name.parse::<i32>().map(u32::try_from) {
                Ok(Ok(number)) => self.numbered_vreg(number, field.start),
                _ => self.named_vreg(name, field.start),
            });
            self.function.arguments.push((reg, vreg));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::{Function, ReadOptions};

    #[test]
    fn each_spelling_of_an_entry_gives_its_class() {
        for (class, gap) in [("vgpr_32", ""), ("vgpr_32", "\n      "), ("'vgpr_32'", ""), ("vgpr_32 ", "")] {
            let entry = format!("  - {{ id: 0, class: {class}, preferred-register: '', {gap}flags: [  ] }}");
            let text = format!("---\nname: f\nregisters:\n{entry}\nbody: |\n  bb.0:\n    %0 = IMPLICIT_DEF\n...\n");
            let function = Function::parse(&text, &ReadOptions::for_cpu("gfx900")).unwrap();
            assert_eq!(function.vregs[0].class, crate::RegClass::named("vgpr_32"), "{entry}");
        }
    }
}
