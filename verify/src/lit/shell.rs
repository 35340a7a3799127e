//! Cuts a line into commands, as lit's own shell does: quotes, pipes, lists and redirections.

use std::iter::Peekable;
use std::str::Chars;

use super::script::restore;

#[derive(Default)]
pub(super) struct Command {
    pub words: Vec<String>,
    /// The file after `<`.
    pub stdin: Option<String>,
    /// The file after `>`, or after `>>`, which appends.
    pub stdout: Option<(String, bool)>,
}

enum Token {
    Word(String),
    /// Such as `|`, `&&` or `2>&`.
    Operator(String),
}

/// The pipelines of a line, whatever joins them.
pub(super) fn parse(line: &str) -> Result<Vec<Vec<Command>>, String> {
    let mut pipelines = Vec::new();
    let (mut pipeline, mut command) = (Vec::new(), Command::default());
    let mut tokens = tokens(line)?.into_iter().chain([Token::Operator(";".into())]);
    while let Some(token) = tokens.next() {
        match token {
            Token::Word(word) => command.words.push(word),
            Token::Operator(operator) if operator.contains(['<', '>']) => {
                let Some(Token::Word(file)) = tokens.next() else { return Err(format!("`{operator}` names no file")) };
                match operator.trim_start_matches(['0', '1', '&']) {
                    "<" => command.stdin = Some(file),
                    sign @ (">" | ">>") => command.stdout = Some((file, sign == ">>")),
                    _ => {}
                }
            }
            Token::Operator(operator) => {
                pipeline.push(std::mem::take(&mut command));
                if !matches!(operator.as_str(), "|" | "|&") {
                    pipelines.push(std::mem::take(&mut pipeline));
                }
            }
        }
    }
    Ok(pipelines)
}

fn is_operator(character: &char) -> bool {
    "|&;<>".contains(*character)
}

fn tokens(line: &str) -> Result<Vec<Token>, String> {
    if line.contains('\u{a0}') {
        return Err("it has a no-break space (U+00A0), which no shell takes for a space".into());
    }
    let (mut tokens, mut rest) = (Vec::new(), line.chars().peekable());
    // The parentheses of a subshell change nothing that is followed here.
    while let Some(&first) = rest.peek() {
        let mut text = String::new();
        if first.is_whitespace() || first == '(' || first == ')' {
            rest.next();
            continue;
        }
        if !is_operator(&first) {
            text = word(&mut rest)?;
            let is_descriptor = matches!(text.as_str(), "0" | "1" | "2") && matches!(rest.peek(), Some('<' | '>'));
            if !is_descriptor {
                tokens.push(Token::Word(text));
                continue;
            }
        }
        text.extend(rest.next());
        let is_pair = |next: &char| {
            ["||", "|&", "&&", "&>", ">>", ">&"].contains(&&*format!("{}{next}", &text[text.len() - 1..]))
        };
        let second = rest.next_if(is_pair);
        text.extend(second);
        tokens.push(Token::Operator(text));
    }
    Ok(tokens)
}

fn word(rest: &mut Peekable<Chars>) -> Result<String, String> {
    let (mut word, mut depth) = (String::new(), 0);
    while let Some(character) =
        rest.next_if(|&next| !next.is_whitespace() && !is_operator(&next) && (next != ')' || depth > 0))
    {
        depth += i32::from(character == '(') - i32::from(character == ')');
        match character {
            '\\' => word.extend(rest.next()),
            '\'' | '"' => loop {
                match rest.next().ok_or("a quote is not closed")? {
                    end if end == character => break,
                    '\\' if character == '"' => word.push(rest.next_if(|next| "\"\\".contains(*next)).unwrap_or('\\')),
                    inner => word.push(inner),
                }
            },
            _ => word.push(character),
        }
    }
    Ok(word.chars().map(restore).collect())
}
