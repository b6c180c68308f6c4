// Discards and stores between samples, in a loop that lanes leave or restart at different times.
#version 450
layout(location = 0) in vec4 place;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D image;
layout(binding = 1) buffer Counts { uint counts[]; };

void main() {
    vec4 sum = texture(image, place.xy);
    if (sum.w < 0.25) discard;
    for (uint round = 0; round < counts[int(place.z)]; round++) {
        if (sum.x > place.w) {
            counts[round] = 1;
            if (sum.y > 3.0) continue;
            if (sum.z > 5.0) discard;
        } else if (sum.y < 0.5) {
            break;
        }
        sum += texture(image, sum.xy);
    }
    colour = sum + dFdx(sum.x);
}
