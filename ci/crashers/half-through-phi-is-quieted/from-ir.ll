define amdgpu_kernel void @f(half %a, ptr addrspace(1) %out, half inreg %b, i1 %which) {
entry:
  br i1 %which, label %first, label %second
first:
  br label %end
second:
  br label %end
end:
  %chosen = phi half [ %b, %first ], [ %a, %second ]
  store half %chosen, ptr addrspace(1) %out
  ret void
}
