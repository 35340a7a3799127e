//! The lines that `llvm-objdump` prints.

use smallvec::SmallVec;

/// One instruction of the disassembly.
pub(super) struct Line<'a> {
    pub address: u64,
    pub text: &'a str,
    pub words: SmallVec<[u32; 4]>,
}

fn hexadecimal(digits: &[u8]) -> Option<u64> {
    let mut value = 0u64;
    for &byte in digits {
        let digit = match byte {
            b'0'..=b'9' => byte - b'0',
            b'A'..=b'F' | b'a'..=b'f' => (byte & 7) + 9,
            _ => return None,
        };
        value = value << 4 | u64::from(digit);
    }
    Some(value)
}

impl<'a> Line<'a> {
    /// Reads `\ts_nop 0   // 000000001A40: BF800000`.
    pub fn parse(line: &'a str) -> Option<Self> {
        let bytes = line.as_bytes();
        let slashes = memchr::memchr_iter(b'/', bytes).find(|&at| bytes[at..].starts_with(b"// "))?;
        let (address, words) = bytes[slashes + 3..].split_at(memchr::memchr(b':', &bytes[slashes + 3..])?);
        let words =
            words[1..].chunks_exact(9).map_while(|word| hexadecimal(word.strip_prefix(b" ")?).map(|word| word as u32));
        let text = line[..slashes].strip_prefix('\t')?.trim_ascii_end();
        Some(Self { address: hexadecimal(address)?, text, words: words.collect() })
    }
}

/// The instructions of each section, in the file's order.
pub(super) fn sections(disassembly: &str) -> Vec<(&str, Vec<Line<'_>>)> {
    let (mut sections, mut start) = (Vec::<(&str, Vec<_>)>::new(), 0);
    for end in memchr::memchr_iter(b'\n', disassembly.as_bytes()) {
        let line = &disassembly[std::mem::replace(&mut start, end + 1)..end];
        if let Some(name) = line.strip_prefix("Disassembly of section ") {
            sections.push((name.trim_end().strip_suffix(':').unwrap_or(name), Vec::new()));
        } else if let Some((section, line)) = sections.last_mut().zip(Line::parse(line)) {
            section.1.push(line);
        }
    }
    sections
}
