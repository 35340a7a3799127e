//! What two versions of a function of the IR say beside their code, which must be the same.

use gcn_tv_ir::{self as ir, Attribute, AttributeValue, Attributes, Module, Name};
use gcn_tv_semantics::translate::space;
use gcn_tv_semantics::translate::{Translation, named_globals};

use super::IrFunction;
use super::contents::has_same_code;
use super::unread::Unread;
use crate::side::IrFacts;
use crate::{Remark, Version};

/// The string attributes that llc adds or changes. They name the target, steer speed, or are checked by themselves.
const ADDED_BY_LLC: [&str; 7] = [
    "target-cpu",
    "target-features",
    "amdgpu-lds-size",
    "amdgpu-memory-bound",
    "amdgpu-wave-limiter",
    "uniform-work-group-size",
    "frame-pointer",
];

/// The attributes that forbid something, and so must stay.
const RESTRICTIONS: [&str; 5] = ["convergent", "null_pointer_is_valid", "strictfp", "returns_twice", "noduplicate"];

/// The attributes that decline an input which only its own intrinsic reads.
const PLAIN_INPUTS: [&str; 4] =
    ["amdgpu-no-workitem-id", "amdgpu-no-workgroup-id", "amdgpu-no-dispatch-", "amdgpu-no-lds-kernel-id"];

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
    let is_there = |name: &&Name| {
        old_module.variable(name).is_some()
            || new_module.variable(name).is_none_or(|it| it.address_space == space::LOCAL)
    };
    if !named_globals(new_body).iter().all(is_there)
        || !keeps_globals(old_module, new_module)
        || old_module.layout.pointer_bits(0) != new_module.layout.pointer_bits(0)
    {
        return misleading("a variable of the module is another");
    }
    let unproved = |reason| Ok(Some(Change { reason, misleads_runs: false }));
    if !has_room_in_lds(new_module, [old, new], new_body) {
        return unproved("the variables in LDS overlap, or lie beyond what the function asks for");
    }
    if !Unread::of(old_module, old_body).allows(&Unread::of(new_module, new_body), || has_same_code(old_body, new_body))
    {
        return unproved("a call, a fence or some metadata has changed in a way that is not modelled");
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
    let loses_restriction = RESTRICTIONS.iter().any(|it| old.attributes.has(it) && !new.attributes.has(it));
    // That an input is not used needs no comparing, as the output gets poison for it. But a callee may use it.
    let declines_more = new.attributes.iter().any(|it| {
        let is_new = it.name.starts_with("amdgpu-no-") && old.attributes.string(&it.name).is_none();
        is_new && (!new_calls.is_empty() || !PLAIN_INPUTS.iter().any(|input| it.name.starts_with(input)))
    });
    let [was_uniform, is_uniform] =
        [old, new].map(|it| it.attributes.string("uniform-work-group-size") == Some("true"));
    let is_bolder = loses_restriction || declines_more || is_uniform && !was_uniform;
    if is_bolder || pairs.into_iter().chain(old_calls.iter().zip(&new_calls)).any(says_more) {
        return unproved("the output's attributes promise more than the input's");
    }
    Ok(None)
}

/// Whether each variable and alias that both modules have is the same, and each function links alike. One in LDS may get its address.
fn keeps_globals(old: &Module, new: &Module) -> bool {
    let alignment = |it: &ir::Variable| it.align.unwrap_or_else(|| old.layout.alignment(&it.ty));
    let is_thread_local = |module: &Module, it: &ir::Variable| module.text_of(&it.span).contains(" thread_local");
    let keeps_variable = |was: &ir::Variable, is: &ir::Variable| {
        (&was.ty, was.address_space, was.is_constant, was.is_externally_initialized, &was.initializer)
            == (&is.ty, is.address_space, is.is_constant, is.is_externally_initialized, &is.initializer)
            && was.linkage == is.linkage
            && (alignment(was) == alignment(is) || alignment(was) < alignment(is) && is.initializer.is_some())
            && is_thread_local(old, was) == is_thread_local(new, is)
            && old.absolute_address(was).is_none_or(|address| new.absolute_address(is) == Some(address))
    };
    new.variables
        .iter()
        .all(|is| is.name.starts_with("llvm.") || old.variable(&is.name).is_none_or(|was| keeps_variable(was, is)))
        && new.functions.iter().all(|is| old.function(&is.name).is_none_or(|was| was.linkage == is.linkage))
        && (new.aliases.iter())
            .all(|is| old.alias(&is.name).is_some_and(|was| (&was.aliasee, was.linkage) == (&is.aliasee, is.linkage)))
}

/// The fewest bytes of LDS that a function asks for.
pub(super) fn asked_lds(function: &ir::Function) -> Option<u64> {
    function.attributes.string("amdgpu-lds-size")?.split(',').next()?.parse().ok()
}

/// Whether the variables in LDS that the output names lie apart, and within what it asks for.
fn has_room_in_lds(module: &Module, functions: [&ir::Function; 2], body: &ir::Body) -> bool {
    let [before, after] = functions.map(asked_lds);
    let variables = named_globals(body).into_iter().filter_map(|name| module.variable(name));
    let range = |it: &ir::Variable| {
        let start = module.absolute_address(it).filter(|_| it.address_space == space::LOCAL)?;
        Some((start, start.saturating_add(module.layout.alloc_size(&it.ty)), it.name.clone())).filter(|it| it.0 < it.1)
    };
    let mut ranges: Vec<_> = variables.filter_map(range).collect();
    ranges.sort();
    ranges.dedup();
    before <= after
        && ranges.windows(2).all(|pair| pair[0].1 <= pair[1].0)
        && ranges.last().zip(after).is_none_or(|(last, size)| last.1 <= size)
}

fn is_string(attribute: &Attribute) -> bool {
    matches!(attribute.value, AttributeValue::String(_))
}

/// Whether an attribute is one that llc leaves alone.
pub(super) fn counts(attribute: &Attribute) -> bool {
    !ADDED_BY_LLC.contains(&&*attribute.name) && !attribute.name.starts_with("amdgpu-no-")
}

fn has_same_strings(old: &Attributes, new: &Attributes) -> bool {
    let is_compared = |it: &&Attribute| is_string(it) && counts(it) || &*it.name == "denormal_fpenv";
    old.iter().filter(is_compared).eq(new.iter().filter(is_compared))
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
