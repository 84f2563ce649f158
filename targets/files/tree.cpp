#include "targets/files/tree.hpp"

#include "cpu/digest.hpp"

namespace targets::files {
namespace {

constexpr u64 kEntryOverhead = 96;  // of a name in a directory

u64 cost_of(const std::string& name) { return kEntryOverhead + name.size(); }

}  // namespace

Tree::Tree(u64 byte_limit) : byte_limit_(byte_limit) {
    add({.status = {.type = FileType::Directory, .permissions = 0755}, .is_pinned = true, .names = 1});
}

Node& Tree::edit(NodeId id) { return nodes_.edit(id).edit(); }

NodeId Tree::add(Node node) {
    if (node.status.inode == 0) {
        node.status.device = kDevice;
        node.status.inode = next_;
    }
    held_ += node.link_target.size();
    edit(next_) = std::move(node);
    return next_++;
}

void Tree::bind(NodeId directory, const std::string& name, NodeId child) {
    Node& parent = edit(directory);
    if (!parent.children.contains(name)) held_ += cost_of(name);
    const NodeId previous = std::exchange(parent.children.edit(name), child);
    if (child != kNoNode) {
        ++edit(child).names;
    } else if (parent.host_path.empty() || parent.writes == Writes::Through) {
        held_ -= cost_of(name);
        parent.children.erase(name);
    }
    if (previous == kNoNode) return;
    --edit(previous).names;
    free_if_unused(previous);
}

void Tree::release(NodeId id) {
    --edit(id).handles;
    free_if_unused(id);
}

void Tree::free_if_unused(NodeId id) {
    const Node& node = (*this)[id];
    if (node.names != 0 || node.handles != 0) return;
    held_ -= node.contents.bytes_held() + node.link_target.size();
    for (const auto& [name, child] : node.children) held_ -= cost_of(name);
    nodes_.erase(id);
}

Error Tree::write(NodeId id, u64 offset, ByteView bytes) {
    const u64 growth = (*this)[id].contents.growth(offset, bytes.size());
    if (growth != 0 && held_ + growth > byte_limit_) return Error::no_space_on_device;
    write_beyond_limit(id, offset, bytes);
    return kOk;
}

void Tree::write_beyond_limit(NodeId id, u64 offset, ByteView bytes) {
    Contents& contents = edit(id).contents;
    held_ -= contents.bytes_held();
    contents.write(offset, bytes);
    held_ += contents.bytes_held();
}

void Tree::resize(NodeId id, u64 size) {
    Contents& contents = edit(id).contents;
    held_ -= contents.bytes_held();
    contents.resize(size);
    held_ += contents.bytes_held();
}

// What shows through from the host is no part of the machine.
void Tree::add_to(cpu::Digest& digest) const {
    for (const auto& [id, node] : nodes_) {
        digest.add(id, node->status.type, node->writes, node->tag, node->host_path, node->link_target, node->children,
                   node->contents.size(), node->contents.pieces(), node->names, node->handles);
        if (node->has_own_status)
            digest.add(node->status.permissions, node->status.modified.seconds, node->status.modified.nanoseconds);
    }
}

u64 Tree::bytes_not_in(const Tree& other) const {
    const Node nothing;
    const auto weigh_name = [](const auto& entry, const NodeId* /*twin*/) { return entry.first.capacity(); };
    return nodes_.bytes_not_in(other.nodes_, [&](const auto& entry, const Shared<Node>* twin) -> u64 {
        if (twin != nullptr && twin->is_shared_with(entry.second)) return 0;
        const Node& node = *entry.second;
        const Node& theirs = twin != nullptr ? **twin : nothing;
        return sizeof(Node) + node.host_path.size() + node.link_target.size() +
               node.contents.bytes_not_in(theirs.contents) + node.children.bytes_not_in(theirs.children, weigh_name);
    });
}

}  // namespace targets::files
