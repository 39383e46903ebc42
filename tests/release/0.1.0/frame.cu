/* For command.sh: one kernel with a stack frame of FLOATS floats, and one with none. */
extern "C" __global__ void framed(float *data, int count) {
    float table[FLOATS];
    for (int i = 0; i < count; i++)
        table[i] = data[i];
    data[0] = table[(int)data[1]];
}

extern "C" __global__ void plain(float *data) {
    data[0] = 1;
}
