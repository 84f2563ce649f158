#!/bin/sh
#@title emustub
#@image-opt arg:1
#@desc <html><body width="300px">
#@desc   <h3>Emulate with <tt>emustub</tt></h3>
#@desc   <p>Runs a MIPS or x86 firmware image or Linux program under <tt>gdb</tt>, forwards and backwards.
#@desc   The CPU is that of the open program.</p>
#@desc </body></html>
#@menu-group emustub
#@icon icon.debugger
#@arg :str! "Image" "The file that was imported, or a target file (*.toml) that loads it"
#@env OPT_BASE:str="" "Base address" "Where a raw image begins in the listing, such as 80010000"
#@env OPT_ENTRY:str="" "Entry" "Where to start, if not at the base or the file's own entry"
#@env OPT_CALL:str="" "Call" "A function to run, such as 80012a40(5, out(16))"
#@env OPT_SYMBOLS:str="" "Symbols" "The Symbol Table window, exported as CSV"
#@env OPT_OPTIONS:str="" "More options" "For emustub, as in a shell"
#@env OPT_ARGUMENTS:str="" "Arguments" "For a Linux program, as in a shell"
#@env OPT_EMUSTUB_PATH:file="emustub" "emustub command" "A path, or a name on PATH"
#@env OPT_GDB_PATH:file="gdb-multiarch" "gdb command" "A gdb that knows the CPU and has Python"

# Ghidra 11 keeps its modules one folder deeper than Ghidra 12.
for modules in "${GHIDRA_HOME:?this launcher is for Ghidra to run}/Ghidra/Debug" "$GHIDRA_HOME/Debug"; do
    if [ -d "$modules/Debugger-agent-gdb" ]; then
        PYTHONPATH=$modules/Debugger-agent-gdb/pypkg/src:$modules/Debugger-rmi-trace/pypkg/src${PYTHONPATH:+:$PYTHONPATH}
    fi
done
export PYTHONPATH EMUSTUB_IMAGE="$1"

exec "${OPT_GDB_PATH:-gdb-multiarch}" --quiet -x "$(dirname "$(readlink -f "$0")")/attach.py"
