//! Prepares assembly for `llvm-mc`, which expands its macros and encodes it. A label in front of each line carries the
//! line's number into the object.

use std::fmt::Write;

use rustc_hash::FxHashMap;

/// The start of those labels.
pub(super) const LINE_MARK: &str = "gcn_tv_line_";

/// Directives whose body is repeated or is not code, with those that end them.
const BLOCKS: [(&str, &str); 10] = [
    (".macro", ".endm"),
    (".rept", ".endr"),
    (".rep", ".endr"),
    (".irp", ".endr"),
    (".irpc", ".endr"),
    (".amdhsa_kernel", ".end_amdhsa_kernel"),
    (".amdgpu_metadata", ".end_amdgpu_metadata"),
    (".amdgpu_pal_metadata", ".end_amdgpu_pal_metadata"),
    (".amd_kernel_code_t", ".end_amd_kernel_code_t"),
    (".amd_amdgpu_hsa_metadata", ".end_amd_amdgpu_hsa_metadata"),
];

/// Directives that may emit instructions.
const EMITTING: [&str; 8] = [".rept", ".rep", ".irp", ".irpc", ".include", ".byte", ".long", ".inst"];

/// Directives that are left out. `llvm-mc` wants the first to spell the triple just as it does itself, so it gets the target
/// by flags. The second is a hint, which later releases give by an expression of their own.
const LEFT_OUT: [&str; 2] = [".amdgcn_target", ".amdhsa_inst_pref_size"];

/// The text of an assembly file.
pub struct Assembly<'a> {
    text: &'a str,
    /// By their index, the lines that other text stands for.
    replaced: FxHashMap<usize, String>,
}

impl<'a> Assembly<'a> {
    /// Takes the text as it is.
    pub fn new(text: &'a str) -> Self {
        Self { text: text.strip_prefix('\u{feff}').unwrap_or(text), replaced: FxHashMap::default() }
    }

    fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.lines().enumerate().map(|(index, line)| match self.replaced.get(&index) {
            _ if LEFT_OUT.iter().any(|directive| line.trim_start().starts_with(directive)) => "",
            replaced => replaced.map_or(line, String::as_str),
        })
    }

    /// The text without marks.
    pub fn plain(&self) -> String {
        self.lines().flat_map(|line| [line, "\n"]).collect()
    }

    /// Whether an operand names a half of a register, as in `v3.h`.
    pub fn names_halves(&self) -> bool {
        let is_half = |word: &str| {
            let number = word.strip_prefix('v').and_then(|rest| rest.strip_suffix(".l").or(rest.strip_suffix(".h")));
            number.is_some_and(|number| number.parse::<u8>().is_ok())
        };
        self.text.split([' ', ',', '\t', '\n', '|', '-']).any(is_half)
    }

    /// On gfx12 both halves of a dual instruction may read the same VGPR, which `llvm-mc` 22 refuses. So each such line
    /// is encoded with a neighbouring register, and replaced by its corrected words. `encode` runs `-show-encoding`.
    pub fn encode_shared_sources(&mut self, encode: impl FnOnce(&str) -> Option<String>) {
        let lines = self.text.lines().enumerate();
        let duals: Vec<_> = lines.filter_map(|(index, line)| Some((index, with_sources_apart(line)?))).collect();
        let text: String = duals.iter().flat_map(|(_, (line, _))| [line, "\n"]).collect();
        let Some(shown) = (!duals.is_empty()).then(|| encode(&text)).flatten() else { return };
        let encodings = shown.lines().filter_map(|line| line.split_once("encoding: [")?.1.strip_suffix(']'));
        for ((index, (_, flipped)), bytes) in duals.into_iter().zip(encodings) {
            let flips = [0; 4].into_iter().chain(flipped.to_le_bytes()).chain(std::iter::repeat(0));
            let bytes: Vec<_> = bytes.split(',').zip(flips).map(|(byte, flip)| format!("{byte}^{flip}")).collect();
            self.replaced.insert(index, format!(".byte {}", bytes.join(", ")));
        }
    }

    fn operand_of(&self, directive: &str) -> Option<&'a str> {
        let rest = self.text.lines().find_map(|line| line.trim_start().strip_prefix(directive))?;
        rest.split_whitespace().next().map(|operand| operand.trim_matches(['"', '\'']))
    }

    /// The triple and the target id that `.amdgcn_target` names, such as `amdgcn-amd-amdhsa` and `gfx90a:xnack-`.
    pub fn target(&self) -> Option<(&'static str, &'a str)> {
        let id = self.operand_of(".amdgcn_target").or_else(|| self.operand_of("amdhsa.target:"))?;
        let at = id.find("-gfx")?;
        let triples =
            [("amdhsa", "amdgcn-amd-amdhsa"), ("amdpal", "amdgcn-amd-amdpal"), ("mesa3d", "amdgcn-mesa-mesa3d")];
        Some((triples.iter().find(|(system, _)| id.contains(system)).map_or("amdgcn", |it| it.1), &id[at + 1..]))
    }

    /// Whether a kernel descriptor asks for wave64. `None` if none says.
    pub fn is_wave64(&self) -> Option<bool> {
        self.operand_of(".amdhsa_wavefront_size32").map(|value| value == "0")
    }

    /// The text with its marks. It has the same lines.
    pub fn marked(&self) -> String {
        let (mut marked, mut open, mut in_comment) = (String::new(), Vec::new(), false);
        let mut macros = Vec::new();
        for (line, number) in self.lines().zip(1..) {
            let (code, start) = code_of(line, &mut in_comment);
            let mut words =
                code.split([' ', '\t', ',']).filter(|word| !word.is_empty()).skip_while(|word| word.ends_with(':'));
            let word = words.next().unwrap_or_default();
            let is_assignment = code.split_once('=').is_some_and(|(left, _)| left.trim() == word);
            let emits = !word.is_empty() && !word.starts_with(['.', '#']) && !is_assignment
                || EMITTING.contains(&word)
                || macros.contains(&word);
            match start.filter(|_| emits && open.is_empty()) {
                Some(start) => _ = writeln!(marked, "{}{LINE_MARK}{number}: {}", &line[..start], &line[start..]),
                None => _ = writeln!(marked, "{line}"),
            }
            if open.last().is_some_and(|end| word.starts_with(end)) {
                open.pop();
            }
            open.extend(BLOCKS.iter().find(|block| block.0.eq_ignore_ascii_case(word)).map(|block| block.1));
            macros.extend(words.next().filter(|name| word == ".macro" && name.starts_with('.')));
        }
        marked
    }
}

/// A dual instruction whose halves share a source, with the lowest bit of that register's number flipped in the second
/// half; and the bits of the second word of its encoding that this flips.
fn with_sources_apart(line: &str) -> Option<(String, u32)> {
    let (x, y) = code_of(line, &mut false).0.strip_prefix("v_dual_")?.split_once("::")?;
    let [first, mut second] = [x, y].map(|half| half.split(',').map(|it| it.trim().to_owned()).collect::<Vec<_>>());
    let number = |operand: &String| operand.strip_prefix('v')?.parse::<u8>().ok();
    // A constant may stand before the second source.
    let sources = |half: &[String]| [Some(1), (2..half.len()).find(|&at| number(&half[at]).is_some())];
    let mut flipped = 0;
    for ((own, other), bit) in sources(&second).into_iter().zip(sources(&first)).zip([0, 9]) {
        let Some((own, other)) = own.zip(other).filter(|&(own, other)| second.get(own) == first.get(other)) else {
            continue;
        };
        if let Some(number) = first.get(other).and_then(number) {
            (second[own], flipped) = (format!("v{}", number ^ 1), flipped | 1 << bit);
        }
    }
    (flipped != 0).then(|| (format!("v_dual_{x}:: {}", second.join(", ")), flipped))
}

/// The first stretch of a line that is not a comment, and where it starts.
fn code_of<'a>(line: &'a str, in_comment: &mut bool) -> (&'a str, Option<usize>) {
    let (mut at, mut found) = (0, ("", None));
    loop {
        if *in_comment {
            let Some(end) = line[at..].find("*/") else { return found };
            (at, *in_comment) = (at + end + 2, false);
        }
        let end = ["/*", "//", ";", "\""]
            .iter()
            .filter_map(|start| line[at..].find(start))
            .min()
            .map_or(line.len(), |end| at + end);
        if found.1.is_none() && !line[at..end].trim().is_empty() {
            found = (line[at..end].trim(), Some(at));
        }
        if !line[end..].starts_with("/*") {
            return found;
        }
        (at, *in_comment) = (end + 2, true);
    }
}
