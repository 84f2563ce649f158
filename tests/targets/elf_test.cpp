#include "targets/image/elf.hpp"

#include <dlfcn.h>
#include <doctest/doctest.h>

#include <algorithm>

#include "targets/image/file.hpp"

using namespace targets::image;

namespace {

Elf parse(Bytes bytes) { return read_elf(std::make_shared<const Bytes>(std::move(bytes)), "file"); }

Address address_of(const std::vector<Symbol>& symbols, std::string_view name) {
    const auto found = std::find_if(symbols.begin(), symbols.end(), [&](const Symbol& s) { return s.name == name; });
    return found == symbols.end() ? 0 : found->address;
}

}  // namespace

// On other hosts this program is for a CPU whose files emustub refuses.
#ifdef __x86_64__
extern "C" int emustub_elf_test_marker() { return 0; }

TEST_CASE("the symbols of this program lie where the host's loader put them") {
    Dl_info place{};
    REQUIRE(dladdr(reinterpret_cast<void*>(emustub_elf_test_marker), &place));
    const Elf elf = parse(read_file("/proc/self/exe"));
    const Address bias = reinterpret_cast<Address>(place.dli_fbase) - elf.lowest_address();
    CHECK(address_of(read_symbols(elf), "emustub_elf_test_marker") + bias ==
          reinterpret_cast<Address>(emustub_elf_test_marker));
}
#endif

TEST_CASE("a library without its section table keeps the symbols that nm shows") {
    for (const std::string triplet : {"mips-linux-gnu", "mipsel-linux-gnu", "i686-linux-gnu"}) {
        const std::string path = "/usr/" + triplet + "/lib/libm.so.6";
        Bytes bytes = read_file(path);
        const Segment last = parse(bytes).segments.back();
        bytes.resize(last.offset + last.file_size);
        const std::vector<Symbol> symbols = read_symbols(parse(bytes));

        const std::unique_ptr<FILE, int (*)(FILE*)> nm(popen(("nm -D --defined-only " + path).c_str(), "r"), pclose);
        std::vector<Address> expected;
        for (Address address = 0; fscanf(nm.get(), "%lx %*[^\n]", &address) == 1;) expected.push_back(address);
        std::erase(expected, 0);  // the names of versions, which are no places
        std::vector<Address> found;
        for (const Symbol& symbol : symbols) found.push_back(symbol.address);
        std::sort(expected.begin(), expected.end());
        std::sort(found.begin(), found.end());
        CAPTURE(path);
        CHECK(address_of(symbols, "sin") != 0);
        CHECK(found == expected);
    }
}
