//! Metadata nodes and attachments.

use super::lexer::{self, Kind, unquote};
use super::{Parser, Result};
use crate::{Attachments, Metadata, MetadataId};

impl Parser<'_> {
    pub(super) fn metadata(&mut self) -> Result<Metadata> {
        self.eat("distinct");
        if self.eat("null") {
            return Ok(Metadata::Null);
        }
        if self.token.kind != Kind::Metadata {
            let ty = self.ty()?;
            if ty == crate::Type::Metadata {
                return self.expected("metadata");
            }
            return self.operand_of(ty).map(Metadata::Value);
        }
        let token = self.next().text;
        let name = if token == "!" && !self.is("{") { self.next().text } else { &token[1..] };
        if name.is_empty() {
            self.expect("{")?;
            self.nested(|it| it.list("}", Self::metadata)).map(Metadata::Tuple)
        } else if name.starts_with('"') {
            Ok(Metadata::String(unquote(name).into()))
        } else if let Ok(number) = name.parse() {
            Ok(Metadata::Reference(MetadataId(number)))
        } else {
            Ok(Metadata::Specialized { kind: name.into(), fields: self.skip_group()?.into() })
        }
    }

    /// Adds `!kind !node`, if that comes next.
    pub(super) fn attachment(&mut self, attachments: &mut Attachments) -> Result<bool> {
        let found = self.token.kind == Kind::Metadata;
        if found {
            attachments.0.push((unquote(self.next().text).into(), self.metadata()?));
        }
        Ok(found)
    }
}

/// The first token of a field of a specialized node.
pub(crate) fn field<'a>(node: &'a Metadata, name: &str) -> Option<&'a str> {
    let Metadata::Specialized { fields, .. } = node else { return None };
    let mut token = lexer::token_at(fields, 0);
    while token.kind != Kind::End {
        let is_wanted = token.text.strip_suffix(':') == Some(name);
        token = lexer::token_at(
            fields,
            if token.text == "(" { lexer::group_end(fields, token.start)? } else { token.end() },
        );
        if is_wanted {
            return Some(token.text);
        }
    }
    None
}
