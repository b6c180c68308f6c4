#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require

/* Memory is read and written as any type. What is only read can go through the scalar cache. */
#define MEMORY(type, bytes) \
    layout(buffer_reference, scalar, buffer_reference_align = bytes) buffer output_##type { type bits; }; \
    layout(buffer_reference, scalar, buffer_reference_align = bytes) readonly restrict buffer input_##type { type bits; };
MEMORY(uint8_t, 1) MEMORY(uint16_t, 2) MEMORY(uint32_t, 4) MEMORY(uint64_t, 8) MEMORY(u8vec4, 4) MEMORY(u16vec2, 4)
MEMORY(u16vec4, 8) MEMORY(u32vec2, 8) MEMORY(u32vec3, 4) MEMORY(u32vec4, 16) MEMORY(u64vec2, 16)

/* The address of a table that holds the address of each buffer, as the arguments of a kernel do. */
layout(push_constant) uniform Constants { uint64_t arguments; };

#define float16_bits(x) float16BitsToUint16(x)
#define float32_bits(x) floatBitsToUint(x)
#define as_float16(x) uint16BitsToFloat16(x)
#define as_float32(x) uintBitsToFloat(x)

/* The language has one NaN of each size, and fuses nothing. */
uint16_t of_float16(float16_t x) { return isnan(x) ? uint16_t(0x7e00) : float16_bits(x); }
uint32_t of_float32(float32_t x) { return isnan(x) ? 0x7fc00000u : float32_bits(x); }
#define EXACT(name, sign) \
    uint16_t name(float16_t x, float16_t y) { precise float16_t result = x sign y; return of_float16(result); } \
    uint32_t name(float32_t x, float32_t y) { precise float32_t result = x sign y; return of_float32(result); }
EXACT(fadd, +) EXACT(fsub, -) EXACT(fmul, *)

uint ftos(float x) { return isnan(x) ? 0u : x >= 2147483648.0 ? 0x7fffffffu : uint(int(max(x, -2147483648.0))); }
uint ftou(float x) { return x >= 4294967296.0 ? 0xffffffffu : x > 0.0 ? uint(x) : 0u; }

uint64_t ballot(bool holds) { return pack64(subgroupBallot(holds).xy); }
uint first(uint word) { return subgroupBroadcastFirst(word); }

/* No lane that is off is read, since a load into it may be in flight. */
uint shuffle(uint word, uint wanted) {
    bool is_on = (ballot(true) >> wanted & 1ul) != 0ul;
    uint from = is_on ? wanted : subgroupBallotFindLSB(subgroupBallot(true));
#if WAVE > CROSSBAR_LANES
    /* ACO would pass it between the halves in shared VGPRs, which the model lacks. */
    uint found = 0;
    for (uint source = 0; source < WAVE; source++) {
        if ((ballot(true) >> source & 1ul) != 0ul) {
            uint theirs = subgroupBroadcast(word, source);
            found = source == from ? theirs : found;
        }
    }
#else
    uint found = subgroupShuffle(word, from);
#endif
    return is_on ? found : 0u;
}

layout(local_size_x = WAVE) in;
