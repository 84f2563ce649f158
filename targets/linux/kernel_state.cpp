#include "targets/linux/kernel_state.hpp"

namespace targets::linux {

template class IdTable<ThreadId, Task>;
template class IdTable<ProcessId, Process>;
template class IdTable<cpu::SpaceId, AddressSpace>;
template class IdTable<TableId, Descriptors>;
template class IdTable<TableId, FileSystemContext>;
template class IdTable<TableId, SignalActions>;
template class IdTable<OpenFileId, OpenFile>;
template class IdTable<ObjectId, KernelObject>;

}  // namespace targets::linux
