//! What copying a text out of a web page or a chat does to it.

use super::Fault;
use crate::ReadError;

impl ReadError {
    /// The first mark that pasting has left in a text of MIR, LLVM IR or TOML. It explains why the text cannot be read.
    #[doc(hidden)]
    pub fn of_pasting(text: &str) -> Option<Self> {
        let mut start = 0;
        let fault = text.split_inclusive('\n').find_map(|line| {
            let line_start = start;
            start += line.len();
            let (column, message) = mark(line)?;
            Some(Fault { at: line_start + column, message: message.into() })
        });
        fault.map(|fault| fault.locate(text))
    }
}

fn mark(line: &str) -> Option<(usize, &'static str)> {
    let content = line.trim_ascii_start();
    let indent = line.len() - content.len();
    // Comments and quoted names may hold anything.
    let code = if content.starts_with('#') { "" } else { line.split([';', '"', '\'']).next().unwrap_or_default() };
    if content.starts_with("```") || content.starts_with("~~~") {
        Some((indent, "this is the fence of a Markdown code block; keep only what stands between the fences"))
    } else if let Some(at) = code.find(['\u{a0}', '\u{202f}', '\u{2007}']) {
        Some((at, "this is a no-break space, as web pages have them; replace each with a plain space"))
    } else if indent > 0 && matches!(content.trim_end(), "---" | "--- |") {
        Some((indent, "the whole text is indented, but `---` must start its line; remove the indentation"))
    } else {
        None
    }
}
