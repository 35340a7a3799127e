target triple = "amdgcn-amd-amdhsa"

define i32 @irreducible_self_edge_keeps_old_value(ptr addrspace(1) %flag, i1 %skip, i1 %again) {
entry:
  br i1 %skip, label %last, label %before

before:
  br label %count

count:
  %i = phi i32 [ 0, %before ], [ %next, %count ], [ 0, %last ]
  %next = add i32 %i, 1
  %old = load i32, ptr addrspace(1) %flag
  store i32 1, ptr addrspace(1) %flag
  %first = icmp eq i32 %old, 0
  br i1 %first, label %count, label %between

between:
  br label %last

last:
  %r = phi i32 [ 0, %entry ], [ %next, %between ]
  %none = icmp eq i32 %r, 0
  %back = and i1 %again, %none
  br i1 %back, label %count, label %done

done:
  ret i32 %r
}
