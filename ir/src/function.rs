//! Functions. A body is read when it is first asked for, by [`crate::Module::body`].

use std::ops::{Index, Range};
use std::sync::OnceLock;

use crate::instruction::keywords;
use crate::{Attachments, Attributes, Error, Instruction, Name, Type};

/// A function, defined or only declared.
#[derive(Clone, Debug)]
pub struct Function {
    /// Without its `@`.
    pub name: Name,
    /// Who else may see or replace it.
    pub linkage: Linkage,
    /// How it is called.
    pub convention: CallingConvention,
    /// The type of the result, or `void`.
    pub result: Type,
    /// The attributes of the result.
    pub result_attributes: Attributes,
    /// The fixed parameters.
    pub parameters: Vec<Parameter>,
    /// Whether more arguments may follow.
    pub is_variadic: bool,
    /// Its own attributes, with those of its groups.
    pub attributes: Attributes,
    /// The address space of its code.
    pub address_space: u32,
    /// `!reqd_work_group_size` and its like.
    pub metadata: Attachments,
    /// The line of the module's text on which it starts, counted from 1.
    pub line: u32,
    /// Its bytes in the module's text, with the body.
    pub span: Range<u32>,
    /// The bytes of its name there, with the `@`.
    pub name_span: Range<u32>,
    /// The offset after the parenthesis that closes its parameters.
    pub parameters_end: u32,
    /// The offset of the body's opening brace.
    pub(crate) body_start: Option<u32>,
    pub(crate) body: OnceLock<Result<Body, Error>>,
}

impl Function {
    /// Whether it has a body.
    pub fn is_definition(&self) -> bool {
        self.body_start.is_some()
    }
}

/// A parameter. In the body, the one at position `n` is `LocalId(n)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Without its `%`.
    pub name: Name,
    /// Its type.
    pub ty: Type,
    /// Its attributes.
    pub attributes: Attributes,
}

keywords! {
    /// The linkage of a function, a variable or an alias.
    Linkage {
        External "external" Private "private" Internal "internal" AvailableExternally "available_externally"
        LinkOnce "linkonce" LinkOnceOdr "linkonce_odr" Weak "weak" WeakOdr "weak_odr" Common "common"
        Appending "appending" ExternWeak "extern_weak"
    }
}

impl Linkage {
    /// Whether no other module can name it.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Private | Self::Internal)
    }

    /// Whether the linker may put a definition with another meaning in its place.
    pub fn is_interposable(self) -> bool {
        matches!(self, Self::LinkOnce | Self::Weak | Self::Common | Self::ExternWeak)
    }
}

keywords! {
    /// A calling convention that the AMDGPU back end knows. `Other` is any that it does not.
    CallingConvention {
        C "ccc" Fast "fastcc" Cold "coldcc" Kernel "amdgpu_kernel" SpirKernel "spir_kernel" SpirFunction "spir_func"
        Vs "amdgpu_vs" Gs "amdgpu_gs" Ps "amdgpu_ps" Cs "amdgpu_cs" Hs "amdgpu_hs" Ls "amdgpu_ls" Es "amdgpu_es"
        Gfx "amdgpu_gfx" GfxWholeWave "amdgpu_gfx_whole_wave"
        CsChain "amdgpu_cs_chain" CsChainPreserve "amdgpu_cs_chain_preserve" Other "cc"
    }
}

/// A parameter or the result of an instruction, as an index into [`Body::locals`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LocalId(pub u32);

/// An index into [`Body::blocks`]. The entry block is the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub u32);

/// An index into [`Body::instructions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InstId(pub u32);

/// The code of a function. Each id indexes it.
#[derive(Clone, Debug, Default)]
pub struct Body {
    /// In the order of the text. There is at least one.
    pub blocks: Vec<Block>,
    /// In the order of the text, without calls of `llvm.dbg.*`.
    pub instructions: Vec<Instruction>,
    /// The parameters, and then the results in the order in which the text first names them.
    pub locals: Vec<Local>,
    pub(crate) by_name: OnceLock<rustc_hash::FxHashMap<Name, LocalId>>,
}

impl Body {
    /// Whether some block can reach itself.
    pub fn has_loop(&self) -> bool {
        let successors = |block: usize| self[self.blocks[block].terminator()].operation.successors();
        let mut entries = vec![0_u32; self.blocks.len()];
        (0..self.blocks.len()).flat_map(successors).for_each(|block| entries[block.0 as usize] += 1);
        let mut free: Vec<_> = (0..self.blocks.len()).filter(|&block| entries[block] == 0).collect();
        while let Some(block) = free.pop() {
            for next in successors(block).into_iter().map(|next| next.0 as usize) {
                entries[next] -= 1;
                free.extend((entries[next] == 0).then_some(next));
            }
        }
        entries.iter().any(|&count| count > 0)
    }

    /// The value of this name.
    pub fn local_named(&self, name: &str) -> Option<LocalId> {
        let all = || (0..).zip(&self.locals).map(|(index, local)| (local.name.clone(), LocalId(index))).collect();
        self.by_name.get_or_init(all).get(name).copied()
    }
}

/// A basic block.
#[derive(Clone, Debug)]
pub struct Block {
    /// Without its `%`.
    pub name: Name,
    /// Its part of [`Body::instructions`]. The last one, and no other, is a terminator.
    pub range: Range<u32>,
}

impl Block {
    /// Its instructions.
    pub fn instructions(&self) -> impl DoubleEndedIterator<Item = InstId> + use<> {
        self.range.clone().map(InstId)
    }

    /// Its last instruction.
    pub fn terminator(&self) -> InstId {
        InstId(self.range.end - 1)
    }
}

/// A parameter, or the result of an instruction.
#[derive(Clone, Debug)]
pub struct Local {
    /// Without its `%`.
    pub name: Name,
    /// Its type, which each use has too.
    pub ty: Type,
    /// The instruction that defines it. A parameter has none.
    pub definition: Option<InstId>,
}

macro_rules! index {
    ($($id:ty => $field:ident: $item:ty),*) => {$(
        impl Index<$id> for Body {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0 as usize]
            }
        }
    )*};
}
index!(LocalId => locals: Local, BlockId => blocks: Block, InstId => instructions: Instruction);
