/* Runs each generated function for every lane: inputs from a file, outputs to standard output. */
#include <stdio.h>
#include <string.h>

extern void (*const functions[])(const char *in, char *out, int lane);

static _Alignas(64) char in[INPUT_SIZE], out[OUTPUT_SIZE];

int main(int argc, char **argv) {
    FILE *inputs = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!inputs)
        return 1;
    for (int index = 0; fread(in, sizeof in, 1, inputs) == 1; index++) {
        memset(out, 0, sizeof out);
        for (int lane = 0; lane < 64; lane++)
            functions[index](in, out, lane);
        fwrite(out, sizeof out, 1, stdout);
    }
    return 0;
}
