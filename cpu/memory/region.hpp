#pragma once

#include <map>
#include <string>

#include "cpu/stop.hpp"

namespace cpu {

constexpr u64 kPageSize = 4096;
constexpr u64 kHugePageSize = u64{2} << 20;  // of the host

// The environment's name for a file that is mapped.
using FileId = u32;
constexpr FileId kNoFile = 0;

struct Region {
    enum class Kind : u8 {
        Ram,
        Device,     // accesses go to the Bus; its bounds need not be whole pages
        Transient,  // a debugger's own RAM, which history leaves alone; in whole granules
    };
    enum class Sharing : u8 {
        Private,
        Shared,       // its pages are the file's own, in SharedMemory
        WrittenBack,  // likewise, and SharedMemory::take_stores tells of what is stored there
    };

    Address start = 0;
    Address end = 0;
    Access access = kNoAccess;
    std::string name;  // as /proc/PID/maps shows it
    u64 file_offset = 0;
    Kind kind = Kind::Ram;
    FileId file = kNoFile;  // with one, each page is absent until it is touched and the Pager gives it
    Sharing sharing = Sharing::Private;
    bool may_become_writable = true;

    u64 size() const { return end - start; }
    bool is_shared() const { return sharing != Sharing::Private; }
    bool has_offset() const { return file != kNoFile || name.starts_with('/'); }
    u64 offset_of(Address address) const { return file_offset + (address - start); }
    bool operator==(const Region&) const = default;
};
using Regions = std::map<Address, Region>;  // by start

// Addresses that are another name for others, as MIPS kseg1 is for kseg0. Regions exist under the target's name only.
struct Mirror {
    Address start = 0;
    u64 size = 0;
    Address target = 0;

    Address canonical(Address address) const { return address - start < size ? address - start + target : address; }
    bool operator==(const Mirror&) const = default;
};

// The first region that ends after the address.
template <class Map>
auto first_after(Map& regions, Address address) {
    const auto next = regions.upper_bound(address);
    return next != regions.begin() && std::prev(next)->second.end > address ? std::prev(next) : next;
}

// Calls visit(region, from, to) for each part of a range that is not a device or a hole.
void for_each_ram_part(const Regions& regions, Address start, Address end, const auto& visit) {
    for (auto place = first_after(regions, start); place != regions.end() && place->first < end; ++place) {
        const Region& region = place->second;
        if (region.kind != Region::Kind::Device)
            visit(region, std::max(start, region.start), std::min(end, region.end));
    }
}

void for_each_private_part(const Regions& regions, Address start, Address end, const auto& visit) {
    for_each_ram_part(regions, start, end, [&](const Region& region, Address from, Address to) {
        if (!region.is_shared()) visit(region, from, to);
    });
}

}  // namespace cpu
