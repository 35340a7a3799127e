//! What no outside reference shows: modifiers, memory forms, and the meaning of LLVM's pseudo-instructions.
//!
//! The cases are in `cases.txt`. Their values are model-labelled from the ISA manuals.

mod malformed;

use gcn_tv_mir::{Dialect, Function, PhysReg, ReadOptions, Target};

use super::{Tier, lower, tiers};
use crate::concrete::{Bits, Ending, Executable, Input, Location, Machine, Memory, Settings};

struct Case<'t> {
    title: &'t str,
    options: ReadOptions,
    header: String,
    body: String,
    input: Input,
    /// A lane, and the operands that the last event shows there.
    expected: Vec<(usize, Vec<&'t str>)>,
}

fn number(text: &str) -> u64 {
    u64::from_str_radix(text, 16).unwrap_or_else(|_| panic!("{text} is no hexadecimal number"))
}

impl<'t> Case<'t> {
    fn parse(text: &'t str) -> Self {
        let (title, rest) = text.split_once('\n').expect("a case has a title");
        let mut case = Self {
            title,
            options: ReadOptions::for_cpu("gfx900"),
            header: String::new(),
            body: String::new(),
            input: Input::default(),
            expected: Vec::new(),
        };
        for line in rest.lines().filter(|line| !line.is_empty()) {
            match line.split_once(' ') {
                Some(("", _)) => case.body += &format!("  {line}\n"),
                Some(("info", entry)) => case.header += &format!("  {entry}\n"),
                Some((key, words)) => case.set(key, &words.split(' ').collect::<Vec<_>>()),
                None => panic!("{title}: {line}"),
            }
        }
        case
    }

    fn set(&mut self, key: &str, words: &[&'t str]) {
        let memory = [("global", Memory::Global), ("shared", Memory::Shared), ("region", Memory::Region)];
        match (key, memory.iter().find(|(name, _)| *name == key)) {
            ("target", _) => {
                let target = Target::new(words[0], words.get(2).unwrap_or(&"")).unwrap();
                let dialect = words.get(1).map_or(Dialect::default(), |release| Dialect(release.parse().unwrap()));
                self.options = ReadOptions::for_target(target, dialect);
            }
            ("exec", _) => self.input.exec = number(words[0]),
            ("lane", _) => self.expected.push((words[0].parse().unwrap(), words[2..].to_vec())),
            (_, Some(&(_, memory))) => {
                for (address, dword) in (number(words[0])..).step_by(4).zip(&words[1..]) {
                    self.input.memory.insert((Location { memory, address }, 0), number(dword) as u32);
                }
            }
            (register, _) => {
                let value = |lane: usize| match words {
                    ["lane", "+", first] => number(first) as u32 + lane as u32,
                    _ => number(words[lane.min(words.len() - 1)]) as u32,
                };
                self.input.registers.insert(PhysReg::named(register).expect(register), std::array::from_fn(value));
            }
        }
    }

    fn check(&mut self) -> Result<(), String> {
        let label = if self.body.contains("bb.0") { "" } else { "  bb.0:\n" };
        let info = if self.header.is_empty() { "" } else { "machineFunctionInfo:\n" };
        let text = format!("---\nname: f\n{info}{}body: |\n{label}{}", self.header, self.body);
        let function = Function::parse(&text, &self.options).map_err(|error| error.to_string())?;
        let program = lower(&function, &[]).map_err(|error| error.to_string())?;
        let settings = Settings { doubts_unmodelled: false, ..Settings::specification(10_000) };
        let run = Machine::new(Executable::new(&program)).run(&mut self.input, settings);
        if run.ending != Ending::Finished || self.expected.is_empty() {
            return Err(format!("{:?}, {:?}", run.ending, run.flaw));
        }
        for &(lane, ref expected) in &self.expected {
            let digits = |bits: Bits| {
                let digit = |at: u32| {
                    if bits.unknown >> at & 15 != 0 {
                        '?'
                    } else {
                        char::from_digit((bits.value >> at & 15) as u32, 16).unwrap()
                    }
                };
                (0..8).rev().map(|index| digit(4 * index)).collect::<String>()
            };
            let shown: Vec<_> = run.events.last().unwrap().args.iter().map(|arg| digits(arg.lane(lane))).collect();
            let padded =
                expected.iter().map(|&value| if value == "?" { "?".repeat(8) } else { format!("{value:0>8}") });
            if !padded.eq(shown.iter().cloned()) {
                return Err(format!("lane {lane} has {}", shown.join(" ")));
            }
        }
        Ok(())
    }
}

#[test]
fn instructions_give_the_listed_values() {
    let cases = include_str!("cases.txt").split("\n== ").skip(1).map(Case::parse);
    let failures: Vec<_> =
        cases.filter_map(|mut case| case.check().err().map(|failure| format!("{}: {failure}", case.title))).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn parse(body: &str) -> Function {
    Function::parse_body(body, Target::new("gfx900", "").unwrap()).unwrap()
}

#[test]
fn what_is_not_exact_falls_to_a_lower_tier() {
    let function = parse(
        "$vgpr0 = V_ADD_U32_e32 $vgpr1, $vgpr2, implicit $exec
         $vgpr0 = V_RCP_F32_e32 $vgpr1, implicit $mode, implicit $exec
         $vgpr0 = V_ADD_I16_e64 1, $vgpr1, 0, $vgpr2, 0, 0, implicit $exec
         $vgpr0 = V_MOV_B32_dpp $vgpr0, $vgpr1, 256, 15, 15, 0, implicit $exec
         $vgpr0 = V_FROM_THE_FUTURE $vgpr1, implicit $exec",
    );
    assert_eq!(tiers(&function), [Tier::Exact, Tier::Shaped, Tier::Shaped, Tier::Unknown, Tier::Unknown].map(Some));
}

#[test]
fn what_a_target_does_in_its_own_way_is_not_exact() {
    for (text, exact_on, shaped_on) in [
        ("$vgpr0_vgpr1 = V_FRACT_F64_e32 $vgpr2_vgpr3, implicit $mode, implicit $exec", "gfx700", "gfx600"),
        ("$vgpr0 = V_MAD_U32_U24_e64 $vgpr1, $vgpr2, 1, 1, implicit $exec", "gfx803", "gfx700"),
        ("$vgpr0 = V_MAD_U32_U24_e64 $vgpr1, $vgpr2, 1, 1, implicit $exec", "gfx1201", "gfx1250"),
    ] {
        let tier = |cpu| tiers(&Function::parse_body(text, Target::new(cpu, "").unwrap()).unwrap())[0];
        assert_eq!([exact_on, shaped_on].map(tier), [Tier::Exact, Tier::Shaped].map(Some), "{text}");
    }
}

#[test]
fn a_register_without_a_class_is_unsupported() {
    let error = lower(&parse("S_NOP 0\n%0:_(s32) = COPY $vgpr0"), &[]).unwrap_err();
    assert_eq!(error.construct, "a register without a class in `COPY`");
    assert_ne!(error.line, 0);
}
