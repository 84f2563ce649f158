// Many address spaces on one core.
#include <doctest/doctest.h>

#include "cpu/core.hpp"
#include "cpu/digest.hpp"

namespace cpu {
namespace {

constexpr Address kData = 0x5555'5560'0000, kMapped = kData + 0x10'0000, kShared = kData + 0x20'0000;

// Every file is endless, and each of its bytes is its id.
struct Files final : Bus, Pager {
    std::optional<u64> read_device(Address, unsigned) override { return 0; }
    bool write_device(Address, unsigned, u64) override { return true; }
    u8 peek_device(Address) const override { return 0; }
    Bytes read_pages(FileId file, u64 offset, u64 size) override { return peek_pages(file, offset, size); }
    Bytes peek_pages(FileId file, u64, u64 size) const override { return Bytes(size, static_cast<u8>(file)); }
};

u64 digest_of(const Core& core) {
    Digest digest;
    core.add_to(digest);
    return digest.value();
}

TEST_CASE("a fork copies private pages, shares shared ones, and can be undone") {
    Files files;
    Core core(architecture(kX86_64), EngineKind::Jit);
    core.attach(files, files);
    Memory& parent = core.memory();
    const Access rights = kRead | kWrite;
    parent.map({kData, kData + 0x4'0000, rights});
    parent.map({.start = kMapped, .end = kMapped + 0x4'0000, .access = rights, .file = 7});
    parent.map({.start = kShared,
                .end = kShared + kPageSize,
                .access = rights,
                .file = 8,
                .sharing = Region::Sharing::Shared});
    for (const Address address : {kData, kMapped, kShared}) parent.write_integer(address, 1, 1);
    core.recorder().begin_epoch();
    const Core::Snapshot before = core.snapshot();
    const u64 digest_before = digest_of(core);

    const SpaceId id = core.fork_space().value();
    const UndoLog undo_fork = core.recorder().begin_epoch();
    const Core::Snapshot after = core.snapshot();
    const u64 digest_after = digest_of(core);
    Memory& child = core.space(id).memory();
    CHECK(child.regions() == parent.regions());
    CHECK(child.present(kMapped, 0x4'0000) == parent.present(kMapped, 0x4'0000));
    CHECK(child.peek_integer(kMapped, 2) == 0x0701);
    for (const Address address : {kData, kMapped, kShared}) {
        CHECK(child.peek_integer(address, 1) == 1);
        child.write_integer(address, 1, 2);
        CHECK(parent.peek_integer(address, 1) == (address == kShared ? 2 : 1));
    }

    core.remove_space(id);
    core.restore(after, {});
    CHECK(digest_of(core) == digest_after);
    core.restore(before, std::array{&undo_fork});
    CHECK(digest_of(core) == digest_before);
}

}  // namespace
}  // namespace cpu
