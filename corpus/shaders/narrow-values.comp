// Bytes and halves that share registers, across a loop that lanes leave at different times.
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer Bytes { u8vec4 bytes[]; };
layout(binding = 1) buffer Halves { f16vec4 halves[]; };
layout(binding = 2) buffer Words { uint words[]; };

void main() {
    uint item = gl_GlobalInvocationID.x, total = 0;
    u8vec4 small = bytes[item];
    f16vec4 half_ = halves[item];
    for (uint round = 0; round < words[item]; round++) {
        if (small.x > small.y) {
            small = small.yzwx + bytes[round];
            total += subgroupInclusiveAdd(uint(small.z));
            if (half_.x < half_.w) continue;
        } else if (half_.y > 2.0hf) {
            break;
        }
        half_ = half_.wxzy * halves[round] + float16_t(small.w);
        total ^= subgroupBroadcastFirst(total);
    }
    bytes[item] = small;
    halves[item] = half_;
    words[item] = subgroupMax(total);
}
