"""Model-written messages on all kinds of subjects. Few of them belong to any one user's classes."""

UNRELATED_TEXTS = """\
Who won the world cup in 1998?
make up a limerick about autumn
How deep is the Pacific Ocean?
my tomato plants have yellow leaves
what do owls eat in winter
Is Pluto still a planet?
I can't get this stain out of the carpet
Explain the causes of the French Revolution.
how many strings does a cello have
Can you teach me to play chess?
The neighbour's dog barks all night.
what's the square root of 289
I think my ankle is sprained
Which is the tallest mountain in Africa?
tell me about the life of Napoleon
How do I sharpen a kitchen knife?
why is the sky blue
I'd like to learn to knit a scarf
Are dolphins smarter than chimpanzees?
who painted the Sistine Chapel
My daughter is afraid of the dark.
what causes the tides
What should I wear to a wedding?
the kitchen tap keeps dripping
I need help with my chemistry homework
When is the next solar eclipse?
how does a bill become law
Do you believe in ghosts?
best way to train for a marathon
What is the plot of Hamlet?
I saw a huge spider in the garage
how many people live in Canada
Can you recommend a good detective novel?
what are the rules of cricket
I want to grow a beard
Why do cats purr?
how do you fold a paper crane
Is it legal to camp on the beach?
we are thinking of adopting a rabbit
What did the Vikings believe in?
how far away is the nearest star
I had a strange dream last night.
which paint is best for a wooden fence
Who is the richest person alive?
what does photosynthesis produce
My brother never listens to me.
how do I get better at drawing faces
Which river flows through Vienna?
is there life on Mars
I would like to join a choir
How are rainbows made?
when did the dinosaurs die out
Give me some ideas for a science fair.
what kind of bird has a red chest
How do I meditate?
the election results were a surprise
Where do penguins live?
i want to build a tree house
What is the difference between a frog and a toad?
how long do elephants live
Please summarise the theory of evolution.
can fish feel pain
What are the symptoms of measles?
who invented the telescope
""".splitlines()
