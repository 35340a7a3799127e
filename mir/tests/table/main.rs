//! The opcode table and the legality rules, against LLVM.

mod layouts;
