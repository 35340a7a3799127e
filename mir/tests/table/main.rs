//! The opcode table and the legality rules, against LLVM.

mod facts;
mod forms;
mod immediates;
mod layouts;
mod legality;
mod walk;

use gcn_tv_mir::{Function, Target};

fn target(cpu: &str) -> Target {
    Target::new(cpu, "").unwrap()
}

fn parse(cpu: &str, body: &str) -> Function {
    Function::parse_body(body, target(cpu)).unwrap_or_else(|error| panic!("{body}: {error}"))
}
