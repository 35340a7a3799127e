// Sums each row of a matrix, two cells at a time: a divergent branch around a loop.
// row_sums.ll is made from this file by
//   clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O2 -S -emit-llvm row_sums.cl
kernel void row_sums(global const float *restrict matrix, global float *restrict sums, uint rows, uint columns) {
  uint row = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
  if (row >= rows)
    return;
  global const float *cells = matrix + (ulong)row * columns;
  float sum = 0.0f;
#pragma nounroll
  for (uint column = 0; column + 1 < columns; column += 2) {
    float pair = cells[column] * 0.5f + cells[column + 1];
    sum += pair > 0.0f ? pair : 0.0f;
  }
  sums[row] = sum;
}
