//! The printer. llc reads its text as it reads the text that the function came from.

mod body;
mod header;

use std::fmt::{self, Display};

use self::body::Printer;
use crate::{Function, Inst, Module, Operand};

fn write_file<'a>(
    out: &mut String,
    module: &Module,
    functions: impl Iterator<Item = &'a Function> + Clone,
) -> fmt::Result {
    if let Some(ir) = &module.ir {
        out.push_str("--- |\n");
        ir.write(out, functions.clone().filter_map(|function| Some((function.source.definition?, &*function.name))));
        out.push_str("...\n");
    }
    functions.into_iter().try_for_each(|function| Printer::for_function(out, function).document())
}

fn display(write: impl Fn(&mut String) -> fmt::Result) -> impl Display {
    struct Written<F>(F);
    impl<F: Fn(&mut String) -> fmt::Result> Display for Written<F> {
        fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
            let mut text = String::new();
            self.0(&mut text)?;
            out.pad(&text)
        }
    }
    Written(write)
}

/// The file. IR functions that have no machine function in it are printed as declarations.
impl Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut text = self.preamble.clone();
        write_file(&mut text, self, self.functions.iter())?;
        out.write_str(&text)
    }
}

/// A file that holds this function alone, with its IR.
impl Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        write_file(&mut text, &Module { ir: self.source.ir.clone(), ..Module::default() }, [self].into_iter())?;
        out.write_str(&text)
    }
}

impl Function {
    /// The blocks as text, without the header.
    pub fn body(&self) -> impl Display {
        display(|out| Printer::for_function(out, self).blocks())
    }

    /// An instruction of this function as text.
    pub fn show(&self, inst: &Inst) -> impl Display {
        display(|out| Printer::for_line(out, self).inst(inst))
    }

    /// An operand of this function as text.
    pub fn show_operand(&self, operand: &Operand) -> impl Display {
        display(|out| Printer::for_line(out, self).operand(operand))
    }
}
