//! A kernel of LLVM IR, ready for a grid. Its inputs and objects lie where the ABI puts them, whatever a compiler did.

use std::collections::BTreeMap;
use std::sync::Arc;

use gcn_tv_ir::{self as ir, FloatType, Module, Type};
use gcn_tv_lint::read::{Loaded, Memory as Image, Parameter, Signature};
use gcn_tv_mir::{InstFlags, Target};
use gcn_tv_semantics::concrete::Site;
use gcn_tv_semantics::float::Format;
use gcn_tv_semantics::lower::{Interface, Reading, Unsupported, lower_with};
use gcn_tv_semantics::program::Program;
use gcn_tv_semantics::translate::space;
use gcn_tv_semantics::translate::{Home, Translation, translate};

use crate::races::commuting_atomics;
use crate::{Entry, Kernel, Takes};

/// The work-items of a workgroup, where the kernel allows any number.
const USUAL_SIZE: u32 = 256;

/// The hidden arguments of code object version 5 that a launch gives a value: each with its offset and its size.
const HIDDEN: [(&str, u32, u32); 11] = [
    ("block_count_x", 0, 4),
    ("block_count_y", 4, 4),
    ("block_count_z", 8, 4),
    ("group_size_x", 12, 2),
    ("group_size_y", 14, 2),
    ("group_size_z", 16, 2),
    ("grid_dims", 64, 2),
    ("dynamic_lds_size", 120, 4),
    ("private_base", 192, 4),
    ("shared_base", 196, 4),
    ("queue_ptr", 200, 8),
];

/// A kernel of LLVM IR.
pub struct IrKernel {
    module: Arc<Module>,
    pub(crate) translation: Translation,
    pub(crate) program: Program,
    pub(crate) signature: Signature,
    /// Each parameter, with its name.
    pub(crate) parameters: Vec<(String, Takes)>,
    /// Whether the launch decides how much LDS there is.
    pub(crate) has_dynamic_lds: bool,
    symbols: BTreeMap<Box<str>, u64>,
    image: Vec<u8>,
}

fn takes(ty: &Type, size: usize) -> Takes {
    let format = |ty| match ty {
        FloatType::Half => Some(Format::F16),
        FloatType::BFloat => Some(Format::Bf16),
        FloatType::Float => Some(Format::F32),
        _ => (ty == FloatType::Double).then_some(Format::F64),
    };
    match *ty.scalar() {
        Type::Pointer(space::LOCAL) if size == 4 => Takes::Lds,
        Type::Pointer(space::BUFFER_RESOURCE) if size == 16 => Takes::Descriptor,
        Type::Pointer(_) if size == 8 => Takes::Buffer,
        Type::Float(float) => {
            format(float).map_or(Takes::Integers(size, 4), |it| Takes::Floats(size * 8 / usize::from(it.width()), it))
        }
        Type::Integer(1) => Takes::Flags(size),
        Type::Integer(bits) => Takes::Integers(size, (bits as usize).div_ceil(8).clamp(1, 8)),
        _ => Takes::Integers(size, 4),
    }
}

impl IrKernel {
    /// The kernel `name`. It shares its variables with the `code` that was compiled from it.
    pub fn new(module: &Arc<Module>, name: &str, target: Target, code: Option<&Loaded>) -> Result<Self, Unsupported> {
        let translation = translate(module, name, target, None, InstFlags::empty())?;
        let interface = Interface { reading: Some(Reading::Strict), ..Interface::default() };
        let mut kernel = Self {
            module: module.clone(),
            program: lower_with(&translation.function, interface)?,
            translation,
            signature: Signature::default(),
            parameters: Vec::new(),
            has_dynamic_lds: false,
            symbols: BTreeMap::new(),
            image: Vec::new(),
        };
        if let Some(definition) = module.function(name) {
            kernel.read_signature(definition);
        }
        kernel.lay_out_lds();
        kernel.lay_out_constants(code);
        Ok(kernel)
    }

    fn read_signature(&mut self, definition: &ir::Function) {
        let mut parameters = Vec::new();
        for (parameter, argument) in definition.parameters.iter().zip(&self.translation.arguments) {
            let Some(&Home::Segment(offset, size)) = argument.homes.first() else { continue };
            let takes = takes(parameter.attributes.ty("byref").unwrap_or(&parameter.ty), size as usize);
            let kind = match takes {
                Takes::Buffer => "global_buffer",
                Takes::Lds => "dynamic_shared_pointer",
                _ => "by_value",
            };
            parameters.push(Parameter {
                name: Some(argument.name.clone()),
                kind: kind.into(),
                offset: offset as u32,
                size: size as u32,
            });
            self.parameters.push((argument.name.clone(), takes));
        }
        let start = parameters.last().map_or(0, |last| last.offset.saturating_add(last.size).saturating_add(7) & !7);
        let version = self
            .module
            .flag("amdhsa_code_object_version")
            .and_then(|flag| if let ir::Metadata::Value(it) = flag { it.to_u64() } else { None });
        let hidden = HIDDEN.into_iter().filter(|_| version.is_none_or(|version| version >= 500));
        parameters.extend(hidden.map(|(kind, offset, size)| Parameter {
            name: None,
            kind: format!("hidden_{kind}"),
            offset: start.saturating_add(offset),
            size,
        }));
        let required = definition.metadata.get("reqd_work_group_size").and_then(|sizes| self.module.integers(sizes));
        let required =
            required.map(|sizes| sizes.iter().filter_map(|size| size.to_u64()?.try_into().ok()).collect::<Vec<u32>>());
        let most = definition
            .attributes
            .string("amdgpu-flat-work-group-size")
            .and_then(|it| it.split_once(',')?.1.trim().parse().ok());
        self.signature = Signature {
            parameters: Some(parameters),
            lds: 0,
            required_size: required.and_then(|it| it.try_into().ok()),
            most_work_items: most,
        };
    }

    /// Variables without a size all begin where the others end.
    fn lay_out_lds(&mut self) {
        let variables =
            self.translation.lds_variables.iter().filter_map(|name| Some((name, self.module.variable(name)?)));
        let mut variables: Vec<_> = variables
            .map(|(name, it)| (name, self.module.absolute_address(it), self.module.layout.alloc_size(&it.ty)))
            .collect();
        variables.sort_by_key(|&(_, address, size)| (address.is_none(), size == 0));
        let mut end = 0u64;
        for (name, address, size) in variables {
            let address = address.unwrap_or(end.next_multiple_of(256));
            self.symbols.insert(ir::spell('@', name).into(), address);
            end = end.max(address.saturating_add(size)).min(u32::MAX.into());
            self.has_dynamic_lds |= size == 0;
        }
        self.signature.lds = end as u32;
    }

    fn lay_out_constants(&mut self, code: Option<&Loaded>) {
        if let Some(Loaded { memory, .. }) = code {
            self.image.clone_from(&memory.bytes);
            let named = memory
                .symbols
                .iter()
                .filter(|(name, _)| self.module.variable(name).is_some_and(|it| it.address_space != space::LOCAL));
            self.symbols.extend(named.map(|(name, &address)| (ir::spell('@', name).into(), address)));
        }
        for constant in &self.translation.constants {
            let next = Image::START + self.image.len().next_multiple_of(256) as u64;
            let start =
                (*self.symbols.entry(constant.symbol.clone()).or_insert(next)).saturating_sub(Image::START) as usize;
            self.image.resize(self.image.len().max(start + constant.bytes.len()), 0);
            self.image[start..][..constant.bytes.len()].copy_from_slice(&constant.bytes);
        }
        for constant in &self.translation.constants {
            let start = self.symbols[&constant.symbol].saturating_sub(Image::START) as usize;
            for (place, symbol) in &constant.addresses {
                let bytes = &mut self.image[start..][place.clone()];
                let distance = bytes.iter().rev().fold(0u64, |value, &byte| value << 8 | u64::from(byte));
                let address = self.symbols.get(symbol).map_or(0, |address| address.wrapping_add(distance));
                bytes.iter_mut().zip(address.to_le_bytes()).for_each(|(to, from)| *to = from);
            }
        }
    }

    /// Lays it out for running.
    pub fn kernel(&self) -> Kernel<'_> {
        let function = &self.translation.function;
        let entry = Entry::new(function, &self.translation.surroundings, self.symbols.clone());
        let mut kernel = Kernel::new(function, entry, &self.program, self.signature.clone(), &self.image);
        kernel.commuting = commuting_atomics(function).into();
        kernel
    }

    /// Whether it says that more can be loaded than it loads.
    pub(crate) fn allows_speculation(&self) -> bool {
        ["dereferenceable", "@llvm.prefetch", "@llvm.amdgcn.s.prefetch"]
            .iter()
            .any(|word| self.module.text().contains(word))
    }

    /// Why a launch might tell right code from it.
    pub(crate) fn doubt(&self) -> Option<&'static str> {
        let Translation { function, doubt, lds_escapes, .. } = &self.translation;
        let commuting = commuting_atomics(function);
        let atomics = function.insts().filter(|inst| inst.memory.iter().any(|it| it.ordering.is_some())).count();
        let all_commute = commuting.len() >= atomics && commuting.values().min() == commuting.values().max();
        // A variable without a size lies at 0 on both sides, if there is no other.
        let lds_escapes = *lds_escapes && self.signature.lds > 0;
        let doubt = doubt.filter(|&doubt| doubt != Translation::ORDER_OF_ATOMICS || !all_commute);
        doubt.or(lds_escapes.then_some("an address in LDS may be seen"))
    }

    /// The size of the workgroups that it is tested on.
    pub(crate) fn workgroup(&self) -> [u32; 3] {
        let most = self.signature.most_work_items.unwrap_or(USUAL_SIZE);
        let has_rows = self.module.function("llvm.amdgcn.workitem.id.y").is_some() && most.is_multiple_of(16);
        self.signature.required_size.unwrap_or(if has_rows { [16, most / 16, 1] } else { [most, 1, 1] })
    }

    /// The instruction of the IR that a step of its program belongs to.
    pub fn place(&self, (block, position): Site) -> String {
        let function = &self.translation.function;
        let insts = function.blocks.get(block.index()).map_or(&[][..], |block| &block.insts);
        let line = insts.get(position as usize).or(insts.last()).map_or(0, |inst| inst.line);
        let text = self.module.text().lines().nth((line as usize).wrapping_sub(1)).unwrap_or_default();
        format!("line {line}: {}", text.split(", !").next().unwrap_or_default().trim())
    }
}
