use super::edits::Edit;
pub fn reason(_: &Edit) -> Option<&'static str> { None }
