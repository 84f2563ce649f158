#include <malloc.h>
#include <sys/mman.h>

#include <csignal>

#include "stub/command_line.hpp"

namespace {

// History and the JIT fill megabytes of fresh heap, and a fault for each small page of it is a tenth of a short run.
// So the heap grows once, untouched, asks for huge pages beyond what a small run needs, and does not shrink again.
void prepare_heap() {
    constexpr int kSize = 256 << 20, kSmallPart = 4 << 20, kLargestPiece = 32 << 20, kUsualMappings = 65536;
    mallopt(M_TRIM_THRESHOLD, 2 * kSize);
    mallopt(M_MMAP_THRESHOLD, kLargestPiece);
    mallopt(M_MMAP_MAX, 0);
    if (void* heap = valloc(kSize)) {
        madvise(static_cast<char*>(heap) + kSmallPart, kSize - kSmallPart, MADV_HUGEPAGE);
        free(heap);
    }
    mallopt(M_MMAP_MAX, kUsualMappings);
}

}  // namespace

int main(int argc, char** argv) {
    std::signal(SIGPIPE, SIG_IGN);  // a closed pipe is the guest's or a session's business, and no reason to die
    prepare_heap();
    return stub::run_command_line({argv + 1, argv + argc});
}
