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

if(host_is_x86_64)
  add_oracle(x86-64 x86_oracle.c x86_64-linux-gnu-gcc)
  add_oracle(i386 x86_oracle.c i686-linux-gnu-gcc)
endif()
add_oracle(mips mips_oracle.c mips-linux-gnu-gcc -mno-abicalls -G0 -mfp32 -modd-spreg)
add_oracle(mipsel mips_oracle.c mipsel-linux-gnu-gcc -mno-abicalls -G0 -mfp32 -modd-spreg)
add_oracle(mips-fr1-nan2008 mips_oracle.c mips-linux-gnu-gcc -mno-abicalls -G0 -mfp64 -modd-spreg -mnan=2008)
target_compile_definitions(cpu_tests PRIVATE ORACLE_FOLDER="${oracle_folder}")
