//! What two versions of a function of the IR say beside their code, which must be the same.

use gcn_tv_ir::{self as ir, Attribute, AttributeValue, Attributes, Module, Name};
use gcn_tv_semantics::translate::{Translation, named_globals};

use super::IrFunction;
use crate::side::IrFacts;
use crate::{Remark, Version};

/// The string attributes that llc adds. They name the target, steer speed, or restate what the code does.
const ADDED_BY_LLC: [&str; 7] = [
    "target-cpu",
    "target-features",
    "amdgpu-lds-size",
    "amdgpu-memory-bound",
    "amdgpu-wave-limiter",
    "uniform-work-group-size",
    "frame-pointer",
];

/// A difference that rules a proof out.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub reason: &'static str,
    /// Whether the two may then run differently, though the output is right.
    misleads_runs: bool,
}

fn definition(function: &IrFunction) -> Option<(&Module, &ir::Function)> {
    Some((&function.module, function.module.function(&function.name)?))
}

/// Whether the text of the two, and of all that they name, is the same.
pub(super) fn is_identical(before: &IrFunction, after: &IrFunction) -> bool {
    (before.target, before.contracts, &before.name, before.module.text())
        == (after.target, after.contracts, &after.name, after.module.text())
        && definition(before).is_some()
}

pub(super) fn change(before: &IrFunction, after: &IrFunction) -> Result<Option<Change>, Remark> {
    let Some(((old_module, old), (new_module, new))) = definition(before).zip(definition(after)) else {
        return Ok(None);
    };
    let shape = |function: &ir::Function| {
        (
            function.convention,
            function.result.clone(),
            function.parameters.iter().map(|it| it.ty.clone()).collect::<Vec<_>>(),
        )
    };
    if shape(old) != shape(new) || before.target.wave_size() != after.target.wave_size() {
        return Err(Remark::new(
            "other parameters, another result or another wave size than the input has",
            Version::After,
            new.line,
        ));
    }
    let misleading = |reason| Ok(Some(Change { reason, misleads_runs: true }));
    let required = |module: &Module, function: &ir::Function| {
        function.metadata.get("reqd_work_group_size").and_then(|it| module.resolve(it).cloned())
    };
    let is_kernel = old.convention == ir::CallingConvention::Kernel;
    let of_values = |function: &ir::Function| {
        let all = function.parameters.iter().map(|it| &it.attributes).chain([&function.result_attributes]);
        let is_of_abi = |it: &&Attribute| {
            ["byval", "byref", "sret", "zeroext", "signext"].contains(&&*it.name) || &*it.name == "inreg" && !is_kernel
        };
        all.map(|attributes| attributes.iter().filter(is_of_abi).cloned().collect::<Vec<_>>()).collect::<Vec<_>>()
    };
    if !has_same_strings(&old.attributes, &new.attributes)
        || required(old_module, old) != required(new_module, new)
        || of_values(old) != of_values(new)
    {
        return misleading("the function has other attributes");
    }
    let (Ok(old_body), Ok(new_body)) = (old_module.body(old), new_module.body(new)) else { return Ok(None) };
    let is_kept = |name: &&Name| match (old_module.variable(name), new_module.variable(name)) {
        (Some(old), Some(new)) => {
            (&old.ty, old.is_constant, &old.initializer) == (&new.ty, new.is_constant, &new.initializer)
        }
        (old, new) => old.is_some() || new.is_none_or(|it| it.address_space == 3),
    };
    if !named_globals(old_body).iter().chain(&named_globals(new_body)).all(is_kept)
        || old_module.layout.pointer_bits(0) != new_module.layout.pointer_bits(0)
    {
        return misleading("a variable that the function names is another");
    }

    // The promises that values are read with are part of the code. These others only later passes read.
    let mut pairs = vec![(&old.attributes, &new.attributes), (&old.result_attributes, &new.result_attributes)];
    pairs.extend(old.parameters.iter().zip(&new.parameters).map(|(old, new)| (&old.attributes, &new.attributes)));
    let callees = named_globals(new_body).into_iter().filter(|name| !name.starts_with("llvm."));
    for (old, new) in callees.filter_map(|name| old_module.function(name).zip(new_module.function(name))) {
        pairs.extend([(&old.attributes, &new.attributes), (&old.result_attributes, &new.result_attributes)]);
        pairs.extend(old.parameters.iter().zip(&new.parameters).map(|(old, new)| (&old.attributes, &new.attributes)));
    }
    let says_more = |(old, new): (&Attributes, &Attributes)| {
        new.iter().any(|it| !is_string(it) && &*it.name != "inreg" && old.get(&it.name) != Some(&it.value))
    };
    let of_calls = |body: &ir::Body| -> Vec<Attributes> {
        let calls = body
            .instructions
            .iter()
            .filter_map(|it| it.operation.call())
            .filter(|call| !call.callee_name().is_some_and(|it| it.starts_with("llvm.")));
        calls
            .flat_map(|call| {
                [&call.attributes, &call.result_attributes]
                    .into_iter()
                    .chain(call.arguments.iter().map(|it| &it.attributes))
            })
            .cloned()
            .collect()
    };
    let (old_calls, new_calls) = (of_calls(old_body), of_calls(new_body));
    let loses_convergence = old.attributes.has("convergent") && !new.attributes.has("convergent");
    let is_bolder = loses_convergence || pairs.into_iter().chain(old_calls.iter().zip(&new_calls)).any(says_more);
    Ok(is_bolder.then_some(Change { reason: "the output has an attribute that the input lacks", misleads_runs: false }))
}

fn is_string(attribute: &Attribute) -> bool {
    matches!(attribute.value, AttributeValue::String(_))
}

/// That an input is not used needs no comparing: the output gets poison for it.
fn has_same_strings(old: &Attributes, new: &Attributes) -> bool {
    let counts = |it: &&Attribute| {
        is_string(it) && !ADDED_BY_LLC.contains(&&*it.name) && !it.name.starts_with("amdgpu-no-")
            || &*it.name == "denormal_fpenv"
    };
    old.iter().filter(counts).eq(new.iter().filter(counts))
}

/// Tells the runs what the output may have put elsewhere.
pub(super) fn allow_for_layout(facts: &mut IrFacts, [input, output]: [&Translation; 2], change: Option<Change>) {
    let moves_lds = input.lds_variables != output.lds_variables;
    facts.watches_lds &= !moves_lds;
    facts.diverges |= output.diverges;
    let looks_up = output.constants.iter().any(|it| it.symbol.starts_with("@llvm.amdgcn."));
    let has_new_lds = moves_lds && output.function.frame.len() < input.function.frame.len();
    let doubts = [
        (change.is_some_and(|it| it.misleads_runs), change.map_or("", |it| it.reason)),
        (moves_lds && (input.lds_escapes || looks_up), "variables in LDS have moved, and their addresses matter"),
        (has_new_lds, "an alloca may have moved to LDS"),
        (input.escaping_allocas != output.escaping_allocas, "the allocas whose addresses may be seen are others"),
    ];
    facts.doubt = facts.doubt.or(output.doubt).or(doubts.into_iter().find(|it| it.0).map(|it| it.1));
}
