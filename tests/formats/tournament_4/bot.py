import strategy


class Bot:
    def __init__(self, place=0):
        self.place = place

    def choose(self, view):
        return view.legal[self.place * strategy.STEP % len(view.legal)]
