#pragma once

#include <map>

#include "stub/guest.hpp"
#include "stub/host/temporary.hpp"

namespace stub {

size_t hash_of(ByteView bytes);

// The files that the debugger of `emustub debug` reads in place of the guest's own. None is executable.
class HostCopies {
public:
    HostCopies(Guest& guest, bool for_gdb);

    bool is_for_gdb() const { return for_gdb_; }
    // An ELF file made for the purpose, if the program lacks symbols.
    const std::string& program() const { return program_; }
    bool is_copy_of(const std::string& path) const { return path == original_; }  // in the guest's view
    // A root with libraries that gdb can unwind through, where it cannot through the originals.
    const std::optional<TemporaryFolder>& library_root() const { return libraries_; }

    // Follows the guest to a new run, and says whether gdb's symbols are now stale.
    bool update();
    // gdb looks whether its file has changed before it asks for a new run, so this loads the program on trial.
    void update_for_next_run();
    // A copy of the program that the selected process has executed, for lldb, which fetches none.
    std::string add_executed_program();
    void add_library(const targets::Module& library);

private:
    bool write_program(const targets::Machine& machine, Symbols& symbols);
    void link_debug_files();

    Guest& guest_;
    bool for_gdb_;
    TemporaryFolder folder_;
    std::string program_;
    std::string original_;
    std::optional<size_t> original_hash_;
    std::optional<size_t> copy_hash_;
    std::optional<TemporaryFolder> libraries_;
    std::map<size_t, std::pair<TemporaryFolder, std::string>> executed_;  // by a hash of the original
};

}  // namespace stub
