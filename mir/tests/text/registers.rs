//! Targets, registers and classes, against llc where it can say.

use std::collections::BTreeSet;
use std::fmt::Write;

use gcn_tv_mir::{Bank, Feature, Function, Module, PhysReg, ReadOptions, RegClass, SubReg, Target};

use crate::{llc, through_llc};

#[test]
fn every_processor_and_feature_is_one_of_llc() {
    let (_, help) = llc(&["-mtriple=amdgcn", "-mcpu=help"], "");
    let names = |text: &str| -> BTreeSet<String> {
        text.lines().filter_map(|line| Some(line.strip_prefix("  ")?.split(' ').next()?.into())).collect()
    };
    let (processors, features) = help.split_once("Available features").unwrap();
    let retired = ["gfx940", "gfx941"];
    let ours: BTreeSet<_> = Target::processors().filter(|name| !retired.contains(name)).map(String::from).collect();
    assert_eq!(ours, names(processors));
    assert!(Feature::ALL.iter().all(|feature| names(features).contains(feature.name())));
}

#[test]
fn features_change_the_target_and_are_passed_on() {
    let target = Target::new("gfx1100", "+wavefrontsize64,-real-true16,+whatever").unwrap();
    assert_eq!((target.wave_size(), target.has(Feature::RealTrue16)), (64, false));
    assert_eq!(
        (target.mattr().as_str(), target.to_string().as_str()),
        ("+wavefrontsize64,-real-true16", "gfx1100/wave64")
    );
    assert_eq!(Target::new("fiji", ""), Target::new("gfx803", ""));
    assert!(Target::new("", "").unwrap().is_modelled() && Target::new("gfx1250", "").unwrap().is_modelled());
    assert!(!Target::new("gfx1250", "+wavefrontsize64").unwrap().is_modelled());
    assert!(Target::new("gfx9000", "").is_err() && Target::for_triple("r600--", "", "").is_err());
}

#[test]
fn subregister_indices_have_the_numbers_and_names_of_llc() {
    // The machine verifier does not look at a function that failed selection.
    let mut text = "name: f\nfailedISel: true\nbody: |\n  bb.0:\n".to_owned();
    for number in 1..=400 {
        writeln!(text, "    %{number}:vreg_1024 = REG_SEQUENCE undef %0:vgpr_32, {number}").unwrap();
    }
    let named = through_llc("gfx900", &text[..text.find("    %290").unwrap()]);
    let ours = Module::parse(&text, &ReadOptions::for_cpu("gfx900")).unwrap().to_string();
    let names = |text: &str| -> Vec<String> {
        text.lines().filter_map(|line| Some(line.split_once("%subreg.")?.1.into())).collect()
    };
    let (ours, theirs) = (names(&ours), names(&named));
    assert!(ours.len() > 280 && theirs.starts_with(&ours));
    assert!(theirs.iter().all(|name| SubReg::named(name).is_some_and(|sub| sub.to_string() == *name)));
}

#[test]
fn classes_are_sets() {
    let class = RegClass::known;
    let holds = |name, reg| class(name).contains(PhysReg::named(reg).unwrap());
    assert!(holds("sreg_64", "exec") && !holds("sreg_64_xexec", "exec") && holds("sreg_64_xexec", "vcc"));
    assert!(holds("sreg_32", "m0") && !holds("sreg_32_xm0", "m0") && !holds("sgpr_32", "vcc_lo"));
    assert!(holds("vreg_64", "vgpr1_vgpr2") && !holds("vreg_64_align2", "vgpr1_vgpr2"));
    assert!(holds("vgpr_16_lo128", "vgpr127_hi16") && !holds("vgpr_16_lo128", "vgpr128_lo16"));
    assert_eq!(class("av_64_align2").common_subclass(class("vreg_64")), Some(class("vreg_64_align2")));
    assert_eq!(class("sreg_32_xm0").common_subclass(class("sreg_32_xexec")), Some(class("sreg_32_xm0_xexec")));
    assert_eq!(class("vgpr_32").common_subclass(class("sreg_32")), None);
    assert_eq!(class("vreg_128_align2").part(SubReg::dwords(1, 2)), Some(class("vreg_64")));
    assert_eq!(class("sgpr_128").part(SubReg::dwords(2, 2)), Some(class("sgpr_64")));
    assert_eq!(class("sgpr_128").part(SubReg::dwords(1, 2)), None);
    assert!(class("av_64_with_sub1_in_vgpr_32_lo128").is_subclass_of(class("vreg_64")));
    let usual = |bank, bits, cpu| RegClass::of(bank, bits, Target::new(cpu, "").unwrap()).map(RegClass::name);
    assert_eq!(usual(Bank::Vector, 96, "gfx90a"), Some("vreg_96_align2"));
    assert_eq!(usual(Bank::Vector, 96, "gfx900"), Some("vreg_96"));
    assert_eq!(usual(Bank::Scalar, 64, "gfx900"), Some("sreg_64"));
}

#[test]
fn calls_preserve_what_llc_says() {
    let ir = "declare void @g()\ndefine void @f() {\n call void @g()\n ret void\n}";
    let flags = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-stop-after=finalize-isel"];
    let (_, listing) = llc(&[&flags[..], &["-print-after=finalize-isel", "-print-regmask-num-regs=-1"]].concat(), ir);
    let kept: BTreeSet<_> = listing.split_once("<regmask").unwrap().1.split('>').next().unwrap().split(" $").collect();
    let function = Function::new("f", Target::new("gfx90a", "").unwrap());
    for (file, count) in [("sgpr", 106), ("vgpr", 256), ("agpr", 256)] {
        for name in (0..count).map(|index| format!("{file}{index}")) {
            let ours = function.call_preserves("csr_amdgpu_gfx90ainsts", PhysReg::named(&name).unwrap());
            assert_eq!(ours, kept.contains(name.as_str()), "{name}");
        }
    }
}
