#include "go_asm.h"
#include "textflag.h"

#define C R8
#define N R9 // The index of the cell in starts and ends.
#define KEY SI // The row before, and then the cell's own.
#define WIDTH DX
#define OUT DI
#define HINT R10
#define ROOM R11
#define LAST_SIZE R12
#define LIMIT R13 // The greatest end of a value.
#define VALUE R14
#define SIZE BX
#define SHARED R15
#define FIRST_BYTES Y1 // Of the value.
#define LAST_BYTES Y2 // The same for the value before.

TEXT ·encodeRunAVX2(SB), NOSPLIT, $0-16
	MOVQ    c+0(FP), C
	MOVQ    run_keys(C), KEY
	MOVQ    run_width(C), WIDTH
	MOVQ    run_block(C), OUT
	ADDQ    run_block+8(C), OUT
	MOVQ    run_hints(C), HINT
	MOVQ    run_room(C), ROOM
	MOVQ    run_values+8(C), LIMIT
	SUBQ    $const_stride, LIMIT
	MOVQ    run_starts(C), AX
	MOVQ    (AX), VALUE
	MOVQ    run_ends(C), AX
	MOVQ    (AX), LAST_SIZE
	SUBQ    VALUE, LAST_SIZE
	ADDQ    run_values(C), VALUE
	VMOVDQU (VALUE), LAST_BYTES
	VMOVQ   run_tail(C), X3
	MOVQ    $1, N

next:
	MOVQ run_starts(C), AX
	MOVQ (AX)(N*8), VALUE
	MOVQ run_ends(C), AX
	MOVQ (AX)(N*8), SIZE
	CMPQ SIZE, LIMIT
	JA   finish
	SUBQ VALUE, SIZE
	JLS  finish
	CMPQ SIZE, $const_shortField
	JA   finish
	ADDQ run_values(C), VALUE

	MOVQ KEY, AX

compareRows: // AX is at the first stride that may differ.
	VMOVDQU   (AX), Y0
	VPCMPEQB  (AX)(WIDTH*1), Y0, Y0
	VPMOVMSKB Y0, CX
	INCL      CX
	JZ        equalStrides
	TZCNTL    CX, CX
	ADDQ      CX, AX
	MOVBLZX   (AX), CX
	CMPB      CX, (AX)(WIDTH*1)
	JA        finish
	MOVQ      AX, SHARED
	SUBQ      KEY, SHARED
	CMPQ      SHARED, WIDTH
	JAE       finish
	ADDQ      WIDTH, KEY

	VMOVDQU   (VALUE), FIRST_BYTES
	VPCMPEQB  FIRST_BYTES, LAST_BYTES, Y0
	VMOVDQA   FIRST_BYTES, LAST_BYTES
	VPMOVMSKB Y0, AX
	NOTL      AX
	SUBQ      SIZE, ROOM
	BZHIL     SIZE, AX, AX
	JZ        mayRepeat

differs:
	MOVB SIZE, 1(OUT)
	XORL CX, CX
	CMPQ SIZE, LAST_SIZE
	SETEQ CX
	MOVQ SIZE, LAST_SIZE
	IMUL3L $const_sameValueSize, CX, AX
	ORL  $(const_sameTail|const_sameKeySize), AX
	MOVB AX, (OUT)
	SUBQ CX, OUT

putRow: // The head ends at OUT+2, and SIZE is how much of the value to store.
	LEAL    const_rowLenSize(SHARED), AX
	MOVB    AX, 2(OUT)
	VMOVDQU (KEY)(SHARED*1), Y0
	VMOVDQU Y0, 3(OUT)
	MOVQ    WIDTH, CX
	SUBQ    SHARED, CX
	CMPQ    CX, $const_stride
	JA      longRow

putTail:
	LEAQ    3(OUT)(CX*1), OUT
	MOVQ    OUT, AX
	SUBQ    run_block(C), AX
	MOVW    AX, (HINT)
	MOVQ    run_step(C), AX
	LEAQ    (HINT)(AX*2), HINT
	VMOVQ   X3, (OUT)
	ADDQ    run_tailSize(C), OUT
	VMOVDQU FIRST_BYTES, (OUT)
	CMPQ    SIZE, $const_stride
	JA      longValue

endCell:
	ADDQ SIZE, OUT
	INCQ N
	SUBQ run_overhead(C), ROOM
	JLE  finish
	CMPQ N, run_starts+8(C)
	JB   next

finish:
	SUBQ run_block(C), OUT
	MOVQ OUT, run_block+8(C)
	MOVQ ROOM, run_room(C)
	DECQ N
	MOVQ N, n+8(FP)
	VZEROUPPER
	RET

equalStrides:
	ADDQ $const_stride, AX
	LEAQ (KEY)(WIDTH*1), CX
	CMPQ AX, CX
	JB   compareRows
	JMP  finish

mayRepeat:
	CMPQ SIZE, LAST_SIZE
	JNE  differs
	MOVQ run_starts(C), AX
	MOVQ -8(AX)(N*8), AX
	ADDQ run_values(C), AX
	MOVQ SIZE, CX

compareValues: // From the end, a word at a time, down to the first stride.
	CMPQ  CX, $const_stride
	JLS   repeats
	SUBQ  $8, CX
	VMOVQ (AX)(CX*1), X0
	VMOVQ (VALUE)(CX*1), X4
	VPXOR X4, X0, X0
	VPTEST X0, X0
	JZ    compareValues
	JMP   differs

repeats:
	MOVB $(const_sameTail|const_sameKeySize|const_sameValueSize|const_sameValue), (OUT)
	DECQ OUT
	XORL SIZE, SIZE
	JMP  putRow

longRow:
	MOVQ $const_stride, AX

moreRow:
	ADDQ    $const_stride, SHARED
	VMOVDQU (KEY)(SHARED*1), Y0
	VMOVDQU Y0, 3(OUT)(AX*1)
	ADDQ    $const_stride, AX
	CMPQ    AX, CX
	JB      moreRow
	JMP     putTail

longValue:
	MOVQ $const_stride, AX

moreValue:
	VMOVDQU (VALUE)(AX*1), Y0
	VMOVDQU Y0, (OUT)(AX*1)
	ADDQ    $const_stride, AX
	CMPQ    AX, SIZE
	JB      moreValue
	JMP     endCell
