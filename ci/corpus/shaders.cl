// Pixel shaders. make_corpus.py gives each `shade_` function the calling convention `amdgpu_ps`, with its first two
// arguments in scalar registers.

typedef float float2 __attribute__((ext_vector_type(2)));
typedef float float4 __attribute__((ext_vector_type(4)));
typedef int int4 __attribute__((ext_vector_type(4)));
typedef int int8 __attribute__((ext_vector_type(8)));
typedef __fp16 half2 __attribute__((ext_vector_type(2)));

typedef struct {
  int8 images[3];
  int4 sampler;
  float4 tint, lights[8];
  int count;
} Resources;

#define SHADER(name) void shade_##name(constant Resources *r, int primitive, float2 ij, float2 position)
#define INTRINSIC(name) __asm("llvm.amdgcn." name)

float4 sample_2d(int, float, float, int8, int4, bool, int, int) INTRINSIC("image.sample.2d.v4f32.f32.v8i32.v4i32");
float4 sample_level(int, float, float, float, int8, int4, bool, int, int)
    INTRINSIC("image.sample.l.2d.v4f32.f32.v8i32.v4i32");
float4 load_2d(int, int, int, int8, int, int) INTRINSIC("image.load.2d.v4f32.i32.v8i32");
void export_f32(int, int, float, float, float, float, bool, bool) INTRINSIC("exp.f32");
void keep(bool) INTRINSIC("kill");
void demote_unless(bool) INTRINSIC("wqm.demote");
float whole_quad(float) INTRINSIC("wqm.f32");

#if ISA >= 11000
float parameter(int, int, int) INTRINSIC("lds.param.load");
float first_step(float, float, float) INTRINSIC("interp.inreg.p10");
float second_step(float, float, float) INTRINSIC("interp.inreg.p2");
#define INPUT(attribute, channel) \
  ({ float p = parameter(channel, attribute, primitive); second_step(p, ij.y, first_step(p, ij.x, p)); })
#else
#define INPUT(attribute, channel) \
  __builtin_amdgcn_interp_p2(__builtin_amdgcn_interp_p1(ij.x, channel, attribute, primitive), ij.y, channel, attribute, primitive)
#endif

#define UV ((float2)(INPUT(0, 0), INPUT(0, 1)))
#define QUAD(value, pattern) __builtin_bit_cast(float, __builtin_amdgcn_mov_dpp(__builtin_bit_cast(int, value), pattern, 15, 15, true))

static float4 texture(constant Resources *r, int image, float2 uv) {
  return sample_2d(15, uv.x, uv.y, r->images[image], r->sampler, false, 0, 0);
}
static void output(float4 colour) { export_f32(0, 15, colour.x, colour.y, colour.z, colour.w, true, true); }
static float ddx(float value) { return whole_quad(QUAD(value, 0xf5) - QUAD(value, 0xa0)); }
static float ddy(float value) { return whole_quad(QUAD(value, 0xee) - QUAD(value, 0x44)); }
static float saturate(float value) { return __builtin_amdgcn_fmed3f(value, 0, 1); }
static float dot(float4 a, float4 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

SHADER(textured) { output(texture(r, 0, UV) * r->tint); }

SHADER(gradient) { output((float4)(INPUT(1, 0), INPUT(1, 1), saturate(position.x * r->tint.x), 1)); }

SHADER(alpha_test) {
  float4 colour = texture(r, 0, UV);
  keep(colour.w >= r->tint.w);
  output(colour);
}

SHADER(demoted) {
  float2 uv = UV;
  demote_unless(texture(r, 1, uv).x > 0.5f);
  output(texture(r, 0, uv * 2));
}

SHADER(dependent_read) { output(texture(r, 0, UV + texture(r, 1, UV).xy * r->tint.xy)); }

SHADER(outline) {
  float distance = texture(r, 0, UV).w, width = __builtin_fabsf(ddx(distance)) + __builtin_fabsf(ddy(distance));
  output(r->tint * saturate((distance - 0.5f) * __builtin_amdgcn_rcpf(width) + 0.5f));
}

SHADER(lights) {
  float4 normal = texture(r, 1, UV) * 2 - 1, sum = 0;
  normal *= __builtin_amdgcn_rsqf(dot(normal, normal));
  for (int i = 0; i < r->count; i++) {
    float strength = dot(normal, r->lights[i]);
    if (strength > 0) sum += __builtin_amdgcn_exp2f(r->lights[i].w * __builtin_amdgcn_logf(strength));
  }
  output(sum * texture(r, 0, UV));
}

SHADER(blur) {
  float4 sum = 0;
  for (int i = 0; i < r->count; i++) sum += texture(r, 0, UV + r->lights[i].xy) * r->lights[i].z;
  output(sum);
}

SHADER(parallax) {
  float2 uv = UV, step = (float2)(INPUT(1, 0), INPUT(1, 1));
  for (float depth = 0; depth < sample_level(15, uv.x, uv.y, 0, r->images[2], r->sampler, false, 0, 0).x; depth += 0.0625f)
    uv += step;
  output(texture(r, 0, uv));
}

SHADER(tone_map) {
  float4 colour = load_2d(15, (int)position.x, (int)position.y, r->images[0], 0, 0) * r->tint.x;
  float brightness = dot(colour, r->lights[0]);
  export_f32(8, 1, brightness, 0, 0, 0, false, false);
  output(brightness > 1 ? colour / (1 + brightness) : colour);
}
