#pragma once

#include <map>

#include "cpu/memory/region.hpp"
#include "targets/linux/descriptors.hpp"

namespace targets::linux {

// What a region's FileId stands for: a file, however many times it is open or mapped, or shared anonymous memory.
struct MappedFile {
    std::optional<FileIdentity> identity;  // none for anonymous memory
    OpenFileId source = 0;                 // which it keeps open; one that can write, if any mapping has had one
    u64 anonymous_size = 0;
    u32 spaces = 0;           // that map it
    bool was_shared = false;  // so SharedMemory may hold pages that are newer than the file's own
};

class MappedFileTable {
public:
    bool empty() const { return files_->empty(); }
    bool has_shared() const { return shared_count_ != 0; }
    const std::map<cpu::FileId, MappedFile>& files() const { return *files_; }
    const MappedFile& operator[](cpu::FileId id) const { return files_->at(id); }

    cpu::FileId find(const FileIdentity& identity) const;  // or kNoFile
    cpu::FileId add(const MappedFile& file);
    void replace(cpu::FileId id, const MappedFile& file);  // with one of the same identity
    void erase(cpu::FileId id);

private:
    files::Shared<std::map<cpu::FileId, MappedFile>> files_;
    files::Shared<std::map<FileIdentity, cpu::FileId>> ids_;
    size_t shared_count_ = 0;
};

}  // namespace targets::linux
