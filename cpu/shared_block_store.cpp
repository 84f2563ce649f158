#include "cpu/shared_block_store.hpp"

#include <algorithm>

#include "cpu/append.hpp"
#include "cpu/instrument.hpp"

namespace cpu {
namespace {

// After this many writes a page counts as mixing code and data, and its blocks check their own bytes instead.
constexpr unsigned kWritesBeforeUnprotecting = 4;
constexpr size_t kMaxModes = 8;  // whose blocks are kept
constexpr size_t kMaxPages = 32768;
// Translating a block costs about as much as suspending this many.
constexpr u64 kCostOfTranslating = 100;
constexpr size_t kCostOfStore = 1000;  // in translations

}  // namespace

void CodeView::code_changed(Address page, bool by_write) {
    versions_.erase(page);
    changes_.push_back({page, by_write});
}

void CodeView::forget_store() {
    versions_.clear();
    changes_.clear();
    generation_ = friction_ = 0;
}

SharedBlockStore::SharedBlockStore(const EngineContext& parts, EngineKind kind) : parts_(parts), kind_(kind) {
    add_mode();
    engine_ = blocks().engine.get();
}

u64 SharedBlockStore::origin_of(Address page) const {
    return parts_.instrument != nullptr ? parts_.instrument->origin_of(page) : 0;
}

void SharedBlockStore::add_mode() { modes_.push_back({.engine = make_engine(parts_, kind_)}); }

// Brings the blocks of the present mode to the front. A new mode gets an empty engine, or the one that has gone unused
// the longest.
void SharedBlockStore::choose_mode() {
    const u32 mode = parts_.state.mode;
    auto place = std::find_if(modes_.begin(), modes_.end(), [&](const ModeBlocks& one) { return one.mode == mode; });
    if (place == modes_.end()) {
        if (!modes_.back().all.empty() && modes_.size() < kMaxModes) add_mode();
        place = std::prev(modes_.end());
        place->clear();
        place->mode = mode;
    }
    modes_.splice(modes_.begin(), modes_, place);
    engine_ = place->engine.get();
}

void SharedBlockStore::ModeBlocks::clear() {
    if (all.empty()) return;
    engine->clear();
    all.clear();
    pages.clear();
    uses.clear();
}

void SharedBlockStore::clear() {
    for (ModeBlocks& one : modes_) one.clear();
    pages_.clear();
}

// Gives how many blocks it has dropped.
size_t SharedBlockStore::ModeBlocks::drop_if(Address page, const auto& is_wanted) {
    const auto place = uses.find(page);
    if (place == uses.end()) return 0;
    size_t count = 0;
    std::erase_if(place->second, [&](const Use& use) {
        if (!is_wanted(use)) return false;
        if (Block& block = all[use.block]; block.is_alive) {
            block.is_alive = false;
            engine->drop(block.start);
            ++count;
        }
        return true;
    });
    return count;
}

void SharedBlockStore::drop(Address start) {
    const Address first = parts_.architecture.traits().code_address(start);
    const auto begins_it = [&](const Use& use) { return use.start == first && blocks().all[use.block].start == start; };
    blocks().drop_if(page_of(start), begins_it);
}

void SharedBlockStore::drop_blocks_at(Address address, CodeView& view) {
    const auto covers = [&](const Use& use) { return address - use.start < use.size; };
    for (ModeBlocks& one : modes_) view.friction_ += one.drop_if(page_of(address), covers) * kCostOfTranslating;
}

void SharedBlockStore::drop_page(Address address, Page& page) {
    const auto any = [](const Use&) { return true; };
    for (ModeBlocks& one : modes_) view_->friction_ += one.drop_if(address, any) * kCostOfTranslating;
    page.version = ++versions_;
}

void SharedBlockStore::set_enabled(Address address, Page& page, bool is_enabled) {
    if (std::exchange(page.is_enabled, is_enabled) == is_enabled) return;
    if (is_enabled) view_->generation_ = ++generation_;
    for (ModeBlocks& one : modes_) {
        const auto place = one.uses.find(address);
        if (place == one.uses.end()) continue;
        std::erase_if(place->second, [&](const Use& use) { return !one.all[use.block].is_alive; });
        for (const Use& use : place->second) {
            Block& block = one.all[use.block];
            if (is_enabled ? --block.disabled == 0 : block.disabled++ == 0)
                one.engine->suspend(block.start, !is_enabled);
        }
        view_->friction_ += place->second.size();
    }
}

bool SharedBlockStore::is_unprotected(Address address) const {
    if (page_writes_.empty()) return false;
    const auto place = page_writes_.find(page_of(address));
    return place != page_writes_.end() && place->second >= kWritesBeforeUnprotecting;
}

void SharedBlockStore::put_in_view(Address address, const Page& page) {
    view_->versions_[address] = page.version;
    is_unprotected(address) ? parts_.memory->follow_layout(address) : parts_.memory->protect_code(address);
}

bool SharedBlockStore::is_in_view(Address address, const Page& page) {
    const auto known = view_->versions_.find(address);
    if (known != view_->versions_.end() && known->second == page.version) return true;
    std::array<u8, kPageSize> bytes;
    if (parts_.memory->fetch(address, bytes) != kPageSize || (bytes != page.bytes && !is_unprotected(address)) ||
        origin_of(address) != page.origin)
        return false;
    put_in_view(address, page);
    return true;
}

void SharedBlockStore::adapt_pages() {
    for (const auto& [address, by_write] : std::exchange(view_->changes_, {})) {
        const auto place = pages_.find(address);
        if (place == pages_.end()) continue;
        set_enabled(address, place->second, false);
        if (by_write && !is_unprotected(address) && ++page_writes_[address] == kWritesBeforeUnprotecting)
            drop_page(address, place->second);
    }
    if (std::exchange(view_->generation_, generation_) == generation_) return;
    for (auto& [address, page] : pages_) {
        if (page.is_enabled && !is_in_view(address, page)) set_enabled(address, page, false);
    }
}

bool SharedBlockStore::is_enabled(Address address) const {
    const auto place = pages_.find(page_of(address));
    return place != pages_.end() && place->second.is_enabled;
}

bool SharedBlockStore::enable(Address address) {
    address = page_of(address);
    auto place = pages_.find(address);
    if (place != pages_.end() && place->second.is_enabled) return true;
    if (place == pages_.end() || !is_in_view(address, place->second)) {
        if (u8 byte = 0; parts_.memory->fetch(address, {&byte, 1}) == 0) return false;
        place = pages_.try_emplace(address).first;
        parts_.memory->fetch(address, place->second.bytes);
        place->second.origin = origin_of(address);
        drop_page(address, place->second);
        put_in_view(address, place->second);
    }
    set_enabled(address, place->second, true);
    return true;
}

bool SharedBlockStore::resume(Address start) {
    if (!engine().has(start)) return false;
    const std::vector<Use>& uses = blocks().uses.at(page_of(start));
    const Address first = parts_.architecture.traits().code_address(start);
    const u32 index = std::find_if(uses.begin(), uses.end(), [&](const Use& use) {
                          const Block& block = blocks().all[use.block];
                          return use.start == first && block.start == start && block.is_alive;
                      })->block;
    const Block& block = blocks().all[index];
    const auto pages = std::span(blocks().pages).subspan(block.first_page, block.pages);
    if (!std::all_of(pages.begin(), pages.end(), [&](Address page) { return enable(page); })) drop(start);
    return block.is_alive;
}

bool SharedBlockStore::add(const ir::CodeRegion& region) {
    const auto for_each_page = [&](const auto& visit) {
        for (const ir::Block& block : region.blocks) {
            for (const ir::CodeRange& range : block.code) {
                const Address first = align_down(range.start, kPageSize);
                for (u64 offset = 0; offset < range.start - first + range.size; offset += kPageSize)
                    visit(page_of(first + offset), range);
            }
        }
    };
    if (pages_.size() >= kMaxPages) clear();
    bool can_run = true;
    for_each_page([&](Address page, const ir::CodeRange&) { can_run = can_run && enable(page); });
    if (!can_run) return false;

    ModeBlocks& own = blocks();
    if (!own.engine->add(region)) {
        own.clear();
        own.engine->add(region);
    }
    const auto index = static_cast<u32>(own.all.size()), first_page = static_cast<u32>(own.pages.size());
    for_each_page([&](Address page, const ir::CodeRange& range) {
        own.pages.push_back(page);
        append(own.uses[page], {range.start, range.size, index});
    });
    append(own.all, {region.entry().start, first_page, static_cast<u16>(own.pages.size() - first_page), 0, true});
    return true;
}

bool SharedBlockStore::is_worth_leaving(const CodeView& view) const {
    return view.friction_ > (modes_.front().all.size() + kCostOfStore) * kCostOfTranslating;
}

}  // namespace cpu
