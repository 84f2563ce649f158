#pragma once

#include <list>
#include <unordered_map>

#include "cpu/block_store.hpp"

namespace cpu {

// Which pages of one address space are known to hold what a SharedBlockStore has translated.
class CodeView final : private CodeListener {
public:
    explicit CodeView(Memory& memory) : memory_(memory) { memory.listen(*this); }

    Memory& memory() const { return memory_; }
    void forget_store();  // before it is used with another

private:
    friend class SharedBlockStore;

    struct Change {
        Address page;
        bool by_write;
    };

    void code_changed(Address page, bool by_write) override;

    Memory& memory_;
    std::unordered_map<Address, u64> versions_;  // by page
    std::vector<Change> changes_;                // that the store has yet to see
    u64 generation_ = 0;                         // the store's, when all its enabled pages were last known to be here
    u64 friction_ = 0;                           // what sharing the store has cost, in suspensions of a block
};

// Keeps a copy of each page that it has translated, so any number of address spaces can share the blocks, one at a
// time. A page is enabled only while the present space has the same bytes there, and may run them. The blocks of any
// other page are suspended, until a space wants them or has other code to translate there.
class SharedBlockStore final : public BlockStore {
public:
    SharedBlockStore(const EngineContext& parts, EngineKind kind);

    void adapt(CodeView& view, Access watched) override {
        view_ = &view;
        if (view.generation_ != generation_ || !view.changes_.empty()) adapt_pages();
        if (blocks().mode != parts_.state.mode) choose_mode();
        if (engine().adapt(watched)) blocks().clear();
    }

    bool enable(Address address) override;
    bool is_enabled(Address address) const override;
    bool resume(Address start) override;
    bool renew(Address pc) override { return drop(pc), false; }
    bool add(const ir::CodeRegion& region) override;
    void drop(Address start) override;
    void clear() override;
    void drop_blocks_at(Address address, CodeView& view) override;
    bool is_unprotected(Address address) const override;
    bool is_worth_leaving(const CodeView& view) const override;

private:
    struct Page {
        bool is_enabled = false;  // first, so that it shares a cache line with the page's key
        u64 origin = 0;           // as an Instrument sees it
        u64 version = 0;
        std::array<u8, kPageSize> bytes;
    };

    struct Block {
        Address start;
        u32 first_page;  // in ModeBlocks::pages
        u16 pages;
        u16 disabled : 15;  // how many of those are
        bool is_alive : 1;
    };

    // A block's bytes in one page.
    struct Use {
        Address start;
        u32 size;
        u32 block;
    };

    // The blocks of one State::mode. They are linked only to each other, so code that changes the mode comes back.
    struct ModeBlocks {
        u32 mode = 0;
        std::unique_ptr<Engine> engine;
        std::vector<Block> all;
        std::vector<Address> pages;
        std::unordered_map<Address, std::vector<Use>> uses;  // by page

        void clear();
        size_t drop_if(Address page, const auto& is_wanted);
    };

    ModeBlocks& blocks() { return modes_.front(); }
    Address page_of(Address address) const { return align_down(parts_.memory->canonical(address), kPageSize); }
    u64 origin_of(Address page) const;
    void add_mode();
    void choose_mode();
    void adapt_pages();
    bool is_in_view(Address address, const Page& page);
    void put_in_view(Address address, const Page& page);
    void set_enabled(Address address, Page& page, bool is_enabled);
    void drop_page(Address address, Page& page);

    const EngineContext& parts_;
    EngineKind kind_;
    CodeView* view_ = nullptr;
    std::list<ModeBlocks> modes_;  // the latest used first
    std::unordered_map<Address, Page> pages_;
    std::unordered_map<Address, unsigned> page_writes_;
    u64 generation_ = 1;  // counts the pages that have been enabled
    u64 versions_ = 0;
};

}  // namespace cpu
