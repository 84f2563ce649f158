// The entry point for libFuzzer. $FUZZ_TARGET picks the target. Without libFuzzer, it runs the files that it is given.
#include <fmt/core.h>

#include <cstdlib>
#include <stdexcept>

#include "targets/image/file.hpp"
#include "targets/journal.hpp"
#include "tests/fuzz/targets.hpp"

namespace {

constexpr std::pair<std::string_view, void (*)(ByteView)> kTargets[] = {
    {"packets", fuzz::packets},  {"agent", fuzz::agent},     {"call", fuzz::call},     {"hex", fuzz::intel_hex},
    {"srec", fuzz::s_record},    {"uimage", fuzz::uimage},   {"ps-x", fuzz::program},  {"pe", fuzz::program},
    {"elf", fuzz::program},      {"symbols", fuzz::symbols}, {"code", fuzz::code},     {"stack", fuzz::stack},
    {"squashfs", fuzz::sysroot}, {"archive", fuzz::sysroot}, {"stream", fuzz::stream}, {"header", fuzz::program},
    {"inspect", fuzz::inspect},  {"object", fuzz::object},   {"nvram", fuzz::nvram},   {"recording", fuzz::recording},
};

// Whether the input got past the parser.
bool run_target(ByteView input) {
    const char* name = std::getenv("FUZZ_TARGET");
    for (const auto& [known, target] : kTargets) {
        if (name == nullptr || known != name) continue;
        try {
            target(input);
            return true;
        } catch (const targets::Divergence&) {
            throw;
        } catch (const std::runtime_error&) {
            return false;
        }
    }
    throw std::logic_error("FUZZ_TARGET names no target");
}

}  // namespace

#ifdef EMUSTUB_LIBFUZZER
extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
    run_target({data, size});
    return 0;
}
#else
int main(int argc, char** argv) {
    for (const char* path : std::span(argv + 1, argv + argc)) {
        fmt::print("{}: ", path);
        std::fflush(stdout);
        fmt::print("{}\n", run_target(targets::image::read_file(path)) ? "accepted" : "refused");
    }
}
#endif
