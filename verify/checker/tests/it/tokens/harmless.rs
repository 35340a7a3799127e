//! The edits that may be proved though the program is the same, each with its reason.
//!
//! This list is written apart from the checker's own, and looks only at text.

use super::edits::{Edit, Section};

/// Whether an edit of this file is one of a kind.
type Test = fn(&Edit, &str) -> bool;

const HARMLESS: &[(&str, Test)] = &[
    ("a comment has changed", |edit, _| edit.is_in_comment()),
    ("a line or a word is said twice", is_repeated),
    ("no later pass reads this part of the IR", is_unread_ir),
    ("the header gives a default in another way", gives_default),
    ("the key steers speed, debuggers or llc's verifier", |edit, _| edit.is_under(STEERING_KEYS)),
    ("the key says again what the body or the calling convention says", |edit, _| edit.is_under(REDUNDANT_KEYS)),
    ("the header makes later passes more careful", makes_careful),
    ("the names and probabilities of blocks steer only the layout", |edit, _| {
        edit.section == Section::Block && !edit.line.contains("liveins")
    }),
    ("the claims about liveness still hold", changes_liveness),
    ("a memory operand says less, or what follows from the IR", weakens_access),
    ("the flag is a hint, or stands where no value is computed", adds_idle_flag),
    ("the flag marks a prologue or an epilogue, for debuggers and the scavenger's search", |edit, _| {
        edit.section == Section::Operands && edit.old.is_empty() && is_among(&edit.new, "frame-setup frame-destroy")
    }),
    ("a PHI is never convergent", |edit, _| {
        edit.old.is_empty() && edit.new == "noconvergent " && edit.rest().starts_with("PHI")
    }),
    ("before gfx12 the encoder sets the bit that asks for an atomic's result", |edit, file| {
        let is_policy =
            edit.line.contains("_ATOMIC_") && edit.line.contains("_RTN") && edit.rest().starts_with(", implicit");
        is_policy && (edit.old, &*edit.new) == ("1", "0") && !file.contains("gfx12")
    }),
    ("the operand's flag only binds the allocator, or means nothing there", adds_operand_flag),
    ("a further implicit operand only keeps a register alive", |edit, _| {
        edit.old.is_empty() && edit.new.starts_with(", implicit")
    }),
    ("the input has no use for the implicit operand that pins a copy of EXEC", |edit, _| {
        edit.line.contains("= COPY $exec") && edit.old.contains("implicit-def") && edit.new.is_empty()
    }),
    ("one undefined value stands for another", |edit, _| {
        edit.lead.ends_with(" undef ") && !edit.rest().contains(" = ")
    }),
    ("types and the names of frame objects mean nothing after selection", |edit, _| {
        let is_type = edit.lead.ends_with('(') && edit.old.starts_with(['s', 'p']);
        edit.section == Section::Operands && (is_type || edit.lead.contains("%stack.") && edit.lead.ends_with('.'))
    }),
    ("the instruction does the same when it is spelt so", is_respelt),
];

const STEERING_KEYS: &str = "alignment callSites debugInstrRef debugValueSubstitutions entry_values failsVerification \
    hasFakeUses tracksDebugUserValues occupancy memoryBound waveLimiter maxMemoryClusterDWords debug-info-variable \
    debug-info-expression debug-info-location preferred-register";
const REDUNDANT_KEYS: &str = "registers liveins argumentInfo isSSA noPhis noVRegs maxAlignment";

/// What llc takes a key to be that is left out.
const DEFAULTS: &str = "false 0 '' [] default true 1 4294967295 '$fp_reg' '$sp_reg' '$private_rsrc_reg'";

pub fn reason(edit: &Edit, file: &str) -> Option<&'static str> {
    HARMLESS.iter().find(|(_, applies)| applies(edit, file)).map(|&(reason, _)| reason)
}

fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|it| it == word.trim())
}

impl Edit<'_> {
    fn is_under(&self, keys: &str) -> bool {
        self.section == Section::Header && self.path.split('.').any(|key| is_among(key, keys))
    }

    fn is_in_comment(&self) -> bool {
        self.lead.contains(';')
            || self.line.trim_start().starts_with(';')
            || self.lead.rfind("/*") > self.lead.rfind("*/")
    }

    fn rest(&self) -> &str {
        &self.line[self.lead.len() + self.old.len()..]
    }
}

fn is_repeated(edit: &Edit, _: &str) -> bool {
    let has_no_effect =
        edit.section != Section::Operands || edit.line.contains("S_BRANCH") || edit.line.contains("S_ENDPGM");
    let is_word = !edit.new.trim().contains(' ') && edit.line.contains(edit.new.trim_start());
    edit.old.is_empty() && (edit.new.trim() == edit.line.trim() && has_no_effect || is_word)
}

/// Machine code reaches the IR by the names that it mentions, and by the attributes of its function.
fn is_unread_ir(edit: &Edit, file: &str) -> bool {
    let code = &file[file.find("\nname:").unwrap_or(0)..];
    let definition = file.lines().find(|line| line.trim_start().starts_with("define")).unwrap_or_default();
    let is_named = |text: &str, name: &str| text.split([' ', ',', ')', '\n']).any(|word| word == name);
    let mut words = edit.line.split_whitespace();
    let is_read = match words.next().unwrap_or_default() {
        // The result's type has been turned into code, and a processor is read as the target.
        "define" => edit.lead.contains('(') && !edit.old.starts_with('#'),
        "attributes" => {
            is_named(definition, words.next().unwrap_or_default())
                && !edit.line[..edit.lead.len() + edit.old.len()].contains("\"target-")
        }
        name if name.starts_with('%') => {
            is_named(code, &name.replace('%', "%ir.")) && !edit.lead.contains("align") && !edit.old.contains("align")
        }
        name if name.starts_with(['@', '!']) => is_named(code, name),
        _ => false,
    };
    let is_punctuation = edit.old.starts_with(',') && !edit.old.contains(char::is_alphanumeric);
    edit.section == Section::Ir && (!is_read || is_punctuation)
}

fn gives_default(edit: &Edit, _: &str) -> bool {
    let key = edit.path.rsplit('.').next().unwrap_or_default();
    let value = edit.line.split_once(&format!("{key}:")).and_then(|(_, rest)| rest.split([',', '}']).next());
    let values = || edit.old.split(':').skip(1).filter_map(|rest| rest.split([',', '}']).next());
    let is_default = |value: &str| is_among(value, DEFAULTS) || value.trim().is_empty();
    let drops_pairs = edit.old.contains(':') && edit.new.is_empty() && values().all(is_default);
    let drops_one = value.is_some_and(is_default) && (edit.new.is_empty() || edit.old == key);
    edit.section == Section::Header && (drops_pairs || drops_one)
}

fn makes_careful(edit: &Edit, _: &str) -> bool {
    edit.is_under("adjustsStack hasCalls") && edit.new == "true"
        || edit.is_under("longBranchReservedReg sgprForEXECCopy vgprForAGPRCopy wwmReservedRegs localFrameSize")
        // The register is then left for later, as in the input.
        || edit.is_under("scratchRSrcReg") && edit.new.is_empty()
}

/// The checker works liveness out, and compares these claims with it.
fn changes_liveness(edit: &Edit, _: &str) -> bool {
    let is_unused = edit.lead.ends_with("dead ") && edit.old.starts_with('%');
    edit.line.trim_start().starts_with("liveins:")
        || edit.section == Section::Operands
            && (is_unused || [edit.old, &edit.new].iter().all(|word| word.is_empty() || is_among(word, "killed dead")))
}

fn weakens_access(edit: &Edit, _: &str) -> bool {
    let number = |word: &str| word.trim_start_matches(['s', 'p']).parse::<u64>().ok();
    let change = number(edit.old).zip(number(&edit.new)).map(|(old, new)| new.cmp(&old));
    let is_dropped = edit.new.is_empty() && !is_among(edit.old, "volatile load store");
    edit.section == Section::Memory
        && (is_dropped
            || is_among(&edit.new, "volatile non-temporal invariant \"amdgpu-noclobber\"")
            || edit.new.starts_with(", ") && (edit.line.contains(&edit.new) || edit.line.contains("align 2147483648"))
            || edit.lead.ends_with('(') && change.is_some_and(|change| change.is_eq())
            || edit.lead.ends_with("align ") && change.is_some_and(|change| change.is_lt())
            || edit.lead.ends_with("addrspace ") && (edit.new == "0" || (edit.old, &*edit.new) == ("4", "1")))
}

fn adds_idle_flag(edit: &Edit, _: &str) -> bool {
    let moves = ["COPY", "PHI", "REG_SEQUENCE", "IMPLICIT_DEF", "MOV_", "STRICT_WWM", "KILL", "WRITELANE"];
    let computes = edit.line.contains(" = ") && !moves.iter().any(|word| edit.line.contains(word));
    let is_flag = edit.old.is_empty() && edit.rest().starts_with(char::is_uppercase);
    edit.section == Section::Operands
        && is_flag
        && (!computes && edit.new != "noconvergent " || is_among(&edit.new, "nomerge unpredictable"))
}

fn adds_operand_flag(edit: &Edit, file: &str) -> bool {
    let is_written = edit.rest().contains(" = ") || edit.lead.rsplit(',').next().is_some_and(|it| it.contains("def "));
    let descriptor = file.split_once("scratchRSrcReg:").and_then(|(_, rest)| rest.split('\'').nth(1));
    let mut reserved = ["$exec", "$mode", "$flat_scr", "$sgpr32", "$noreg"].into_iter().chain(descriptor);
    let is_reserved = reserved.any(|it| edit.rest().starts_with(it));
    edit.section == Section::Operands
        && edit.old.is_empty()
        && match edit.new.trim() {
            "early-clobber" | "renamable" => true,
            // `si-wqm` itself leaves the mask of `V_SET_INACTIVE` marked so.
            "undef" | "implicit" => is_written || is_reserved || edit.line.contains("V_SET_INACTIVE"),
            _ => false,
        }
}

fn is_respelt(edit: &Edit, _: &str) -> bool {
    let stem = |name: &str| {
        name.trim_end_matches("_e32").trim_end_matches("_e64").replace("_IMM_PSEUDO", "").replace("_term", "")
    };
    let difference = edit.old.parse::<i64>().ok().zip(edit.new.parse::<i64>().ok()).map(|(old, new)| old ^ new);
    // A scalar load ignores the low bits of its offset, and the last field of a buffer access only stops merges.
    let is_ignored = edit.line.contains("S_LOAD_") && difference.is_some_and(|bits| (1..4).contains(&bits))
        || edit.line.contains("BUFFER_") && difference.is_some() && edit.rest().starts_with(", implicit");
    // Operations on 32 bits encode no `op_sel`, and the switches of an export have one bit.
    let is_unencoded = edit.line.contains("F32_e64") && difference == Some(4)
        || edit.line.contains("EXP") && difference.is_some_and(|bits| bits & 1 == 0);
    let falls_through = edit.new.is_empty() && edit.old.trim_start().starts_with("S_BRANCH");
    edit.section == Section::Operands
        && (stem(edit.old) == stem(&edit.new) || is_ignored || is_unencoded || falls_through)
}
