//! Writes a state file, with numbers in hexadecimal and nothing that has its default value.

use std::fmt::{self, Display, Formatter, LowerHex};

use gcn_tv_semantics::concrete::{Fill, Input, LANES, Location, Memory};

use super::{State, VERSION};

impl Display for State {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (input, default) = (&self.input, Input::default());
        writeln!(f, "version = {VERSION}\nexec = {:#x}", input.exec)?;
        for (key, value, default) in [
            ("seed", input.seed, default.seed),
            ("shared_aperture", input.shared_aperture.into(), default.shared_aperture.into()),
            ("private_aperture", input.private_aperture.into(), default.private_aperture.into()),
        ] {
            if value != default {
                writeln!(f, "{key} = {value:#x}")?;
            }
        }
        if input.fill == Fill::Random {
            writeln!(f, "fill = \"random\"")?;
        }
        if !self.arguments.is_empty() {
            let bytes: Vec<String> = self.arguments.iter().map(|byte| format!("{{ u8 = {byte:#x} }}")).collect();
            writeln!(f, "arguments = [{}]", bytes.join(", "))?;
        }
        let registers = input.registers.iter().map(|(register, lanes)| {
            let is_uniform = !register.is_vector() || *lanes == [lanes[0]; LANES];
            let listed = &lanes[..lanes.iter().rposition(|&value| value != 0).map_or(0, |last| last + 1)];
            (register.to_string().replace('$', ""), if is_uniform { format!("{:#x}", lanes[0]) } else { list(listed) })
        });
        table(f, "registers", registers)?;
        let quoted = |name: &str| toml::Value::from(name).to_string();
        table(f, "frame", input.frame.iter().map(|(index, at)| (quoted(&index.to_string()), format!("{at:#x}"))))?;
        table(f, "symbols", input.symbols.iter().map(|(name, value)| (quoted(name), format!("{value:#x}"))))?;
        memory(f, input)
    }
}

fn list(values: &[impl LowerHex]) -> String {
    format!("[{}]", values.iter().map(|value| format!("{value:#x}")).collect::<Vec<_>>().join(", "))
}

fn table(f: &mut Formatter<'_>, name: &str, mut rows: impl ExactSizeIterator<Item = (String, String)>) -> fmt::Result {
    if rows.len() > 0 {
        writeln!(f, "\n[{name}]")?;
    }
    rows.try_for_each(|(key, value)| writeln!(f, "{key} = {value}"))
}

/// Writes each run of neighbouring dwords as one entry.
fn memory(f: &mut Formatter<'_>, input: &Input) -> fmt::Result {
    let mut dwords: Vec<(u32, Location, u32)> =
        input.memory.iter().map(|(&(at, event), &value)| (event, at, value)).collect();
    dwords.sort_unstable();
    for run in dwords.chunk_by(|a, b| (a.0, a.1.plus(4)) == (b.0, b.1)) {
        let (event, at, _) = run[0];
        writeln!(f, "\n[[memory]]")?;
        match at.memory {
            Memory::Global => {}
            Memory::Shared => writeln!(f, "space = \"lds\"")?,
            Memory::Region => writeln!(f, "space = \"gds\"")?,
            Memory::Private(lane) => writeln!(f, "space = \"scratch\"\nlane = {lane}")?,
        }
        if event > 0 {
            writeln!(f, "event = {event}")?;
        }
        let values: Vec<u32> = run.iter().map(|&(.., value)| value).collect();
        writeln!(f, "address = {:#x}\nu32 = {}", at.address, list(&values))?;
    }
    Ok(())
}
