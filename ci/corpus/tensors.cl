// Kernels that index as tensor libraries do: by 64-bit sizes and strides, with division and remainder.

typedef struct {
  long size[4], stride[4];
} Shape;

#define GRID_LOOP(i, n) for (long i = get_global_id(0); i < (n); i += get_global_size(0))

static long offset_of(long index, Shape shape) {
  long offset = 0;
  for (int d = 0; d < 3; d++) {
    offset += index % shape.size[d] * shape.stride[d];
    index /= shape.size[d];
  }
  return offset + index * shape.stride[3];
}

kernel void strided_copy(global float *to, global const float *from, Shape in, long count) {
  long i = get_global_id(0);
  if (i < count) to[i] = from[offset_of(i, in)];
}

kernel void any_rank_fill(global int *to, constant ulong *sizes, constant ulong *strides, int rank, int value) {
  ulong index = get_global_id(0), offset = 0;
  for (int d = rank - 1; d >= 0; d--) {
    offset += index % sizes[d] * strides[d];
    index /= sizes[d];
  }
  to[offset] = value;
}

kernel void broadcast_add(global float *to, global const float *a, global const float *b, long columns, long b_rows,
                          long a_stride, long b_stride, long count) {
  GRID_LOOP(i, count) {
    long row = i / columns, column = i % columns;
    to[i] = a[row * a_stride + column] + b[row % b_rows * b_stride + column];
  }
}

kernel void index_select(global short *to, global const short *from, global const long *indices, ulong inner,
                         ulong picked, ulong from_stride) {
  ulong i = get_global_id(0), slice = i / inner;
  to[i] = from[slice / picked * from_stride + indices[slice % picked] * inner + i % inner];
}

kernel void scatter_add(global int *to, global const int *from, global const long *rows, long width, long stride,
                        long count) {
  GRID_LOOP(i, count) atomic_add(to + rows[i / width] * stride + i % width, from[i]);
}

kernel void row_sums(global float *sums, global const float *from, long heads, long batch_stride, long head_stride,
                     long step, long length) {
  long row = get_group_id(0);
  global const float *start = from + row / heads * batch_stride + row % heads * head_stride;
  local float parts[64];
  float sum = 0;
  for (long i = get_local_id(0); i < length; i += 64) sum += start[i * step];
  parts[get_local_id(0)] = sum;
  for (uint width = 32; width > 0; width /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) < width) parts[get_local_id(0)] += parts[get_local_id(0) + width];
  }
  if (get_local_id(0) == 0) sums[row] = parts[0];
}

kernel void roll(global uint4 *to, global const uint4 *from, long size, long stride, long shift) {
  long i = get_global_id(0), position = i / stride % size;
  to[i] = from[i + ((position + shift) % size - position) * stride];
}

kernel void lower_triangle(global double *matrix, long rows, long columns, long row_stride, long diagonal) {
  long i = get_global_id(0), column = i % columns, row = i / columns % rows;
  if (column - row > diagonal) matrix[i / columns * row_stride + column] = 0;
}

kernel void max_pool(global float *to, global const float *from, long width, long plane_stride, long row_stride,
                     long out_plane, int window) {
  long i = get_global_id(0), plane = i / out_plane, y = i % out_plane / width, x = i % width;
  float best = -INFINITY;
  for (int dy = 0; dy < window; dy++)
    for (int dx = 0; dx < window; dx++)
      best = fmax(best, from[plane * plane_stride + (y * window + dy) * row_stride + x * window + dx]);
  to[i] = best;
}

kernel void quantized_rows(global float *to, global const char *blocks, global const int *rows, ulong row_bytes,
                           ulong columns) {
  ulong i = get_global_id(0), column = i % columns;
  global const char *block = blocks + rows[i / columns] * row_bytes + column / 24 * 28;
  to[i] = *(global const float *)block * block[4 + column % 24];
}
