#include <unistd.h>

void leave(void) {
    _exit(0);
}
