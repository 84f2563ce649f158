# The programs that run the differential tests' cases on the host CPU and on qemu.
set(oracle_folder ${CMAKE_CURRENT_BINARY_DIR}/oracles)
file(MAKE_DIRECTORY ${oracle_folder})

function(add_oracle name source compiler)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  add_custom_command(
    OUTPUT ${oracle_folder}/${name}
    COMMAND ${compiler} ${ARGN} -O1 -static -nostdlib -ffreestanding -fno-pic -no-pie -fno-stack-protector
            -Wl,-Ttext-segment=0x1b5d0000,--section-start=.case_code=0x10300000,--section-start=.case_data=0x20500000
            ${folder}/${source} -o ${oracle_folder}/${name}
    DEPENDS ${folder}/${source} ${folder}/records.h)
  target_sources(cpu_tests PRIVATE ${oracle_folder}/${name})
endfunction()

if(EMUSTUB_JIT)
  set_property(SOURCE ${CMAKE_CURRENT_LIST_DIR}/x86_test.cpp PROPERTY COMPILE_DEFINITIONS EMUSTUB_JIT)
endif()
# A cross build's tests run under qemu, and their oracles on the CPU beneath that.
if(CMAKE_HOST_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_property(SOURCE ${CMAKE_CURRENT_LIST_DIR}/x86_test.cpp APPEND PROPERTY COMPILE_DEFINITIONS HAS_X86_ORACLE)
  add_oracle(x86-64 x86_oracle.c x86_64-linux-gnu-gcc)
  add_oracle(i386 x86_oracle.c i686-linux-gnu-gcc)
endif()
function(add_mips_oracle name)
  add_oracle(${name} mips_oracle.c mips-linux-gnu-gcc -mno-abicalls -G0 ${ARGN})
endfunction()
add_mips_oracle(mips -mfp32)
add_mips_oracle(mipsel -EL -mfp32)
add_mips_oracle(mips-fr1-nan2008 -mfp64 -mnan=2008)
add_mips_oracle(mips-no-fpu -msoft-float)
add_mips_oracle(mipsel-no-fpu -EL -msoft-float)
add_mips_oracle(mipsel-r6 -EL -march=mips32r6 -mfp64 -mnan=2008)
add_mips_oracle(mips64 -march=mips64r2 -mabi=64)
add_mips_oracle(mips64el -EL -march=mips64r2 -mabi=64)
add_mips_oracle(mips64-r6 -march=mips64r6 -mabi=64 -mnan=2008)
target_compile_definitions(cpu_tests PRIVATE ORACLE_FOLDER="${oracle_folder}")
