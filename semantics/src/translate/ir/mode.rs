//! The floating-point mode and the fast-math flags that a function's attributes ask for.

use gcn_tv_ir::{AttributeValue, Attributes};
use gcn_tv_mir::{CallingConvention, FloatMode, Function, Generation, InstFlags};

use crate::translate::LOOSE;

/// Where the attributes say `dynamic`, the mode is that of the `compiled` function.
pub(super) fn of(function: &Function, attributes: &Attributes, compiled: Option<&Function>) -> FloatMode {
    let usual = compiled.map_or(FloatMode::default(), |it| it.mode);
    let (mut general, mut single) = (attributes.string("denormal-fp-math"), attributes.string("denormal-fp-math-f32"));
    if let Some(AttributeValue::Other(modes)) = attributes.get("denormal_fpenv") {
        for mode in modes.split(',').map(str::trim) {
            match mode.strip_prefix("float:") {
                Some(mode) => single = Some(mode),
                None => general = Some(mode),
            }
        }
    }
    let keeps = |modes: Option<&str>, [output, input]: [bool; 2]| {
        let modes = modes.unwrap_or("ieee");
        let (of_output, of_input) = modes.split_once([',', '|']).unwrap_or((modes, modes));
        [(of_output, output), (of_input, input)].map(|(mode, usual)| match mode.trim() {
            "ieee" | "" => true,
            "dynamic" => usual,
            _ => false,
        })
    };
    let [f32_output_denormals, f32_input_denormals] =
        keeps(single.or(general), [usual.f32_output_denormals, usual.f32_input_denormals]);
    let [f64_f16_output_denormals, f64_f16_input_denormals] =
        keeps(general, [usual.f64_f16_output_denormals, usual.f64_f16_input_denormals]);
    let has_bits = function.target.generation() < Generation::Gfx12;
    let stated = |key| attributes.string(key).filter(|it| has_bits && !it.is_empty()).map(|it| it == "true");
    let computes = matches!(function.abi.convention, CallingConvention::Callable | CallingConvention::Kernel)
        || has_bits && function.abi.convention == CallingConvention::Graphics;
    FloatMode {
        ieee: stated("amdgpu-ieee").unwrap_or(computes),
        dx10_clamp: stated("amdgpu-dx10-clamp").unwrap_or(true),
        f32_input_denormals,
        f32_output_denormals,
        f64_f16_input_denormals,
        f64_f16_output_denormals,
    }
}

pub(super) fn flags_of(attributes: &Attributes) -> InstFlags {
    let flags = [
        ("no-nans-fp-math", InstFlags::NO_NANS),
        ("no-infs-fp-math", InstFlags::NO_INFS),
        ("no-signed-zeros-fp-math", InstFlags::NO_SIGNED_ZEROS),
        ("approx-func-fp-math", InstFlags::APPROXIMATE),
        ("unsafe-fp-math", LOOSE | InstFlags::NO_SIGNED_ZEROS),
    ];
    flags.into_iter().filter(|(key, _)| attributes.string(key) == Some("true")).map(|it| it.1).collect()
}
