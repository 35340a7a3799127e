//! Prepares assembly for `llvm-mc`, which expands its macros and encodes it. A label in front of each line carries the
//! line's number into the object.

use std::fmt::Write;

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
const EMITTING: [&str; 7] = [".rept", ".rep", ".irp", ".irpc", ".include", ".long", ".inst"];

/// The text of an assembly file.
pub struct Assembly<'a>(&'a str);

impl<'a> Assembly<'a> {
    /// Takes the text as it is.
    pub fn new(text: &'a str) -> Self {
        Self(text.strip_prefix('\u{feff}').unwrap_or(text))
    }

    /// `llvm-mc` wants `.amdgcn_target` to spell the triple just as it does itself, so it gets the target by flags.
    fn lines(&self) -> impl Iterator<Item = &'a str> {
        self.0.lines().map(|line| if line.trim_start().starts_with(".amdgcn_target") { "" } else { line })
    }

    /// The text without marks.
    pub fn plain(&self) -> String {
        self.lines().flat_map(|line| [line, "\n"]).collect()
    }

    fn operand_of(&self, directive: &str) -> Option<&'a str> {
        let rest = self.0.lines().find_map(|line| line.trim_start().strip_prefix(directive))?;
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
