//! The facts that are read from the embedded IR.

use gcn_tv_mir::{CallingConvention, Function, MetadataId, Module, ObjectKind, Pointee, ReadOptions};

use crate::EVERYTHING;

fn kernel() -> Function {
    Module::parse(EVERYTHING, &ReadOptions::default()).unwrap().functions.remove(0)
}

fn describe(function: &Function, pointee: &str) -> (String, i64, Vec<(String, ObjectKind)>) {
    let pointer = function.pointer(&Pointee::Ir(pointee.into())).unwrap();
    let objects = pointer.objects.iter().map(|object| (object.name.to_string(), object.kind)).collect();
    (pointer.base.to_string(), pointer.offset, objects)
}

#[test]
fn pointers_lead_to_their_objects() {
    let function = kernel();
    let input = ("%in".to_owned(), ObjectKind::Argument { noalias: true, readonly: true });
    let output = ("%out".to_owned(), ObjectKind::Argument { noalias: false, readonly: false });
    // The struct takes 32 bytes, and its array starts at 4.
    assert_eq!(describe(&function, "%ir.field"), ("%in".into(), 32 + 4 + 8, vec![input.clone()]));
    assert_eq!(describe(&function, "%ir.either"), ("%either".into(), 0, vec![output.clone(), input]));
    assert_eq!(describe(&function, "%ir.next"), ("%walker".into(), -4, vec![output]));
    assert_eq!(describe(&function, "%ir.flat"), ("%flat".into(), 0, vec![("%slot".into(), ObjectKind::Alloca)]));
    assert_eq!(describe(&function, "%ir.0").2, [("%0".into(), ObjectKind::Loaded { from: 4 })]);
    assert_eq!(describe(&function, "@\"a table\"").2[0].1, ObjectKind::Global { constant: true });
    assert_eq!(describe(&function, "%ir.absent").2[0].1, ObjectKind::Unknown);
    let element = "`ptr addrspace(3) getelementptr ([8 x i32], ptr addrspace(3) @lds, i32 0, i32 2)`";
    assert_eq!(
        describe(&function, element),
        ("@lds".into(), 8, vec![("@lds".into(), ObjectKind::Global { constant: false })])
    );
}

#[test]
fn typed_pointers_of_old_releases_are_followed() {
    let text = "--- |\n  define void @f(float addrspace(1)* noalias %p) {\n\
                \x20   %q = getelementptr float, float addrspace(1)* %p, i64 3\n\
                \x20   %r = bitcast float addrspace(1)* %q to <2 x i32> addrspace(1)*\n    ret void\n  }\n...\n\
                ---\nname: f\nbody: |\n  bb.0:\n    S_NOP 0 :: (load 8 from %ir.r)\n...\n";
    let function = Function::parse(text, &ReadOptions::for_cpu("gfx900")).unwrap();
    let (base, offset, _) = describe(&function, "%ir.r");
    assert_eq!((&*base, offset, function.blocks[0].insts[0].memory[0].address_space), ("%p", 12, 1));
}

#[test]
fn an_address_space_that_is_not_written_comes_from_the_pointee() {
    let spaces: Vec<_> = kernel().insts().flat_map(|inst| &inst.memory).map(|memory| memory.address_space).collect();
    assert_eq!(spaces, [1, 1, 3, 3, 0, 5, 1]);
}

#[test]
fn metadata_and_attributes_are_resolved() {
    let function = kernel();
    let scopes = function.alias_scopes(MetadataId(4)).unwrap();
    assert_eq!(scopes.iter().map(|entry| (entry.scope.0, entry.domain.0)).collect::<Vec<_>>(), [(5, 6)]);
    assert_eq!(function.alias_scopes(MetadataId(99)), None);
    assert_eq!(function.tbaa_tag(MetadataId(0)).map(|tag| (tag.access.0, tag.is_constant)), Some((1, false)));
    assert_eq!(function.tbaa_fields(MetadataId(2)), Some(vec![(0, MetadataId(3))]));
    assert_eq!(function.tbaa_fields(MetadataId(3)), Some(vec![]));
    assert_eq!(function.attribute("no-signed-zeros-fp-math"), Some("true"));
    assert_eq!(function.abi.convention, CallingConvention::Kernel);
}

#[test]
fn ir_that_cannot_be_read_leaves_its_pointers_unknown() {
    for (parameter, instruction) in [("ptr noalias %p", "frobnicate"), ("quaternion %z, ptr %p", "fence acquire")] {
        let text = format!(
            "--- |\n  define amdgpu_kernel void @f({parameter}) #0 {{\n    %q = getelementptr i8, ptr %p, i64 3\n    \
             {instruction}\n    ret void\n  }}\n  attributes #0 = {{ \"target-cpu\"=\"gfx900\" }}\n...\n---\nname: f\n...\n"
        );
        let function = Function::parse(&text, &ReadOptions::default()).unwrap();
        assert_eq!(function.abi.convention, CallingConvention::Kernel);
        assert_eq!(describe(&function, "%ir.q").2[0].1, ObjectKind::Unknown);
        assert!(function.to_string().contains(instruction));
    }
}
