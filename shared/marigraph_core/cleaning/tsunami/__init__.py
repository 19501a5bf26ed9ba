"""The tsunami alert, and what it measures the sea against: the tide, the seiche, and limits learnt from both."""
