// Lanes that become helpers, at the top level and in a branch, and derivatives that need them afterwards.
#version 450
#extension GL_EXT_demote_to_helper_invocation : require
layout(location = 0) in vec4 place;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D image;
layout(binding = 1) buffer Counts { uint counts[]; };

void main() {
    vec4 sum = texture(image, place.xy);
    if (sum.w < 0.25) demote;
    if (sum.x > place.w) {
        sum.y += atomicAdd(counts[int(place.z)], 1);
        if (sum.z > 0.5) demote;
        sum.x = counts[int(sum.z)];
    } else if (sum.y > place.x) {
        counts[1] = 2;
        demote;
    }
    colour = texture(image, sum.xy) + float(helperInvocationEXT());
}
