# Regular expressions and hashes.
my %seen;
while (<>) {
    $seen{$1}++ while /(\w+)/g;
}
my @common = sort { $seen{$b} <=> $seen{$a} or $a cmp $b } keys %seen;
print "$_ $seen{$_}\n" for @common[0 .. 19];
