// Stands in for libFuzzer in an ordinary build, where a target runs on its seed alone.
extern "C" int LLVMFuzzerInitialize(int *argc, char ***argv);

int main(int argc, char **argv) {
    return LLVMFuzzerInitialize(&argc, &argv);
}
