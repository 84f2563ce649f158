#pragma once

#include <string>

#include "targets/files/contents.hpp"
#include "targets/files/result.hpp"
#include "targets/files/shared.hpp"
#include "targets/files/status.hpp"

namespace cpu {
class Digest;
}

namespace targets::files {

using NodeId = u64;
inline constexpr NodeId kNoNode = 0;

// Where changes below a directory go.
enum class Writes : u8 {
    Private,  // to the private layer
    Scratch,  // likewise, in /tmp or /dev, where a sysroot's devices, pipes and sockets are hidden
    Through,  // to the host
    Refused,
};

// A file that is more than a host file seen through a directory: a mount point, a synthetic file, a changed one.
struct Node {
    Status status;
    Writes writes = Writes::Private;
    u32 tag = 0;            // marks a file whose behaviour the guest's system supplies
    std::string host_path;  // what shows through: a file's bytes, or a directory's other names
    std::string link_target;
    SharedMap<std::string, NodeId> children;  // kNoNode hides the host's file of that name
    Contents contents;
    bool has_own_status = true;  // otherwise the host's is current
    bool is_changed = false;     // by the guest
    bool has_new_mode = false;   // unlike the host's file that it stands for
    bool has_new_times = false;
    bool is_pinned = false;    // part of the view's layout, which the guest cannot remove
    std::optional<u32> seals;  // of a memfd
    u32 names = 0;
    u32 handles = 0;
};

// The nodes of a view, and the account of the space they take.
class Tree {
public:
    static constexpr NodeId kRoot = 1;
    static constexpr u64 kDevice = 0x2a;
    static constexpr u64 kMaxNodes = 1 << 18;

    explicit Tree(u64 byte_limit);

    const Node& operator[](NodeId id) const { return *nodes_.find(id)->second; }
    bool contains(NodeId id) const { return nodes_.contains(id); }
    Node& edit(NodeId id);

    bool is_full() const { return nodes_.size() >= kMaxNodes || held_ >= byte_limit_; }
    NodeId add(Node node);
    // Gives `name` in `directory` to `child` or to nothing, and frees what had it if that was its last use.
    void bind(NodeId directory, const std::string& name, NodeId child);
    void release(NodeId id);  // one handle

    Error write(NodeId id, u64 offset, ByteView bytes);
    void write_beyond_limit(NodeId id, u64 offset, ByteView bytes);
    void resize(NodeId id, u64 size);

    u64 byte_limit() const { return byte_limit_; }
    u64 bytes_held() const { return held_; }
    u64 bytes_not_in(const Tree& other) const;
    void add_to(cpu::Digest& digest) const;

private:
    void free_if_unused(NodeId id);

    SharedMap<NodeId, Shared<Node>> nodes_;
    NodeId next_ = kRoot;
    u64 byte_limit_;
    u64 held_ = 0;
};

}  // namespace targets::files
